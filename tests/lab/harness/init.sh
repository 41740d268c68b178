#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs the scripts that guest.rs sends through a serial port.

/bin/busybox mkdir -p /dev /etc /mnt /proc /run /sbin /sys /tmp /usr/bin
/bin/busybox --install -s /usr/bin
export PATH=/bin:/usr/bin HOME=/tmp
ln -s /bin/busybox /bin/sh
ln -s /bin/busybox /sbin/modprobe
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
chmod 1777 /tmp
printf '%s\n' root:x:0:0::/tmp:/bin/sh user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
hostname lab
ip link set lo up
[ ! -d /lib/modules ] || modprobe -a virtio_pci virtio_console nvme crc32c_generic ext4

until [ -c "$(echo /dev/vport*p1)" ]; do sleep 0.05; done
exec 3<>"$(echo /dev/vport*p1)"
cd /tmp || exit
echo ready >&3
while read -r job script <&3; do
    echo "$script" | base64 -d >"/run/$job"
    {
        sh "/run/$job" >"/run/$job.out" 2>"/run/$job.err" 3>&-
        answer="$job $? $(base64 -w0 "/run/$job.out") $(base64 -w0 "/run/$job.err")"
        until mkdir /run/answering 2>/dev/null; do sleep 0.01; done
        echo "$answer" >&3
        rmdir /run/answering
    } &
done
# The test has gone.
poweroff -f
