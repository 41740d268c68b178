//! Builds what lies between the drives and `/mnt`.

use super::Guest;

/// Arrays and volumes take all the drives, in chunks of 128K, and start in sync. The others take
/// the first drive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stack {
    Plain,
    /// `md0`, of this RAID level.
    Raid(u8),
    LvmStripe,
    LvmRaid5,
    Crypt,
    /// dm-integrity with its journal, on a partition of 100 MiB. Nothing can replace it.
    Integrity,
    /// NVMe over TCP on the guest's loopback, by the target's ports 1 and 2. Only at the boot.
    Fabrics,
    /// NFS 4.2 on the guest's loopback, serving the file system at `/srv`. Nothing can replace it.
    Nfs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileSystem {
    Ext4,
    Xfs,
    Btrfs,
    /// The pool `lab`. It needs `Kernel::Zfs`.
    Zfs,
}

/// The guest has no udev.
const PRELUDE: &str = "set -e; export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1";
const LVM: &str = "--config 'activation { udev_sync=0 udev_rules=0 monitoring=0 }'";

const FABRICS: &str = "
    modprobe -a nvmet-tcp nvme-tcp
    mount -t configfs configfs /sys/kernel/config
    target=/sys/kernel/config/nvmet/subsystems/lab
    mkdir $target $target/namespaces/1
    echo 1 >$target/attr_allow_any_host
    echo remote >$target/attr_serial
    echo $drive >$target/namespaces/1/device_path
    echo 1 >$target/namespaces/1/enable
    for n in 1 2; do
        mkdir $target/../../ports/$n
        cd $target/../../ports/$n
        echo tcp >addr_trtype
        echo ipv4 >addr_adrfam
        echo 127.0.0.1 >addr_traddr
        echo 442$n >addr_trsvcid
        ln -s $target subsystems/lab
        echo nqn=lab,transport=tcp,traddr=127.0.0.1,trsvcid=442$n >/dev/nvme-fabrics
    done";

const NFS: &str = "
    modprobe -a nfsd nfsv4
    mkdir -p /srv /var/lib/nfs/v4recovery
    touch /var/lib/nfs/etab /var/lib/nfs/rmtab
    mount --move /mnt /srv
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -i -o fsid=0,rw,insecure,no_root_squash,no_subtree_check 127.0.0.1:/srv
    rpc.mountd --no-nfs-version 2 --no-nfs-version 3
    cd /proc/fs/nfsd
    echo '-3 +4' >versions
    echo 10 >nfsv4gracetime
    echo 4 >threads
    echo Y >v4_end_grace
    mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1 127.0.0.1:/ /mnt";

fn must(guest: &mut Guest, script: &str) {
    let all = guest.drives.iter().map(|name| format!("/dev/{name}")).collect::<Vec<_>>();
    let names = format!("drive={} drives='{}' count={}", all[0], all.join(" "), all.len());
    guest.shell(&format!("{PRELUDE}; {names}; {script}")).exits(0);
}

impl Guest {
    /// Runs a command of LVM, such as `lvchange`. The volume is `lab/data`.
    pub fn lvm(&mut self, command: &str) {
        must(self, &format!("lvm {command} {LVM}"));
    }
}

/// The command that makes a drive's one partition. `end` is in fdisk's words.
fn partition(drive: &str, end: &str) -> String {
    format!("printf '%s\\n' o n p 1 2048 '{end}' w | fdisk -u {drive}")
}

/// Gives the device for the file system.
fn build_stack(guest: &mut Guest, stack: Stack) -> String {
    let volume = |layout| {
        format!(
            "modprobe dm-raid; lvm vgcreate {LVM} -y lab $drives
             lvm lvcreate {LVM} -y -n data -l 90%FREE -I 128K {layout} lab"
        )
    };
    let (script, device) = match stack {
        Stack::Plain | Stack::Nfs => return "${drive}".into(),
        Stack::Fabrics => {
            must(guest, FABRICS);
            return format!("/dev/{}", guest.find("remote"));
        }
        Stack::Raid(level) => {
            let module = if level < 4 { level.into() } else { 456 };
            let chunk = if level == 1 { "" } else { "--chunk=128K" };
            let create = "mdadm --create /dev/md0 --run --assume-clean --raid-devices=$count";
            (format!("modprobe raid{module}; {create} --level={level} {chunk} $drives"), "/dev/md0")
        }
        Stack::LvmStripe => (volume("-i $count"), "/dev/mapper/lab-data"),
        Stack::LvmRaid5 => {
            (volume("--type raid5 --nosync -i $((count - 1))"), "/dev/mapper/lab-data")
        }
        Stack::Integrity => {
            let format = "integritysetup format --batch-mode ${drive}p1";
            let open = "integritysetup open ${drive}p1 lab";
            let partition = partition("$drive", "+100M");
            (format!("modprobe dm-integrity; {partition}; {format}; {open}"), "/dev/mapper/lab")
        }
        Stack::Crypt => {
            let open = "cryptsetup open --type plain --cipher aes-xts-plain64 --key-size 256";
            let modules = "modprobe -a dm-crypt aesni-intel ecb xts";
            (format!("{modules}; {open} --key-file /dev/urandom $drive lab"), "/dev/mapper/lab")
        }
    };
    must(guest, &script);
    device.into()
}

pub(super) fn build(guest: &mut Guest, stack: Stack, file_system: FileSystem) {
    let device = build_stack(guest, stack);
    let script = match file_system {
        // Otherwise the kernel would write its inode tables in the middle of a measurement.
        FileSystem::Ext4 => format!(
            "/bin/mke2fs -t ext4 -Fq -b 4096 -N 1024 -J size=8 \
             -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 {device}
             mount -t ext4 {device} /mnt"
        ),
        FileSystem::Xfs => {
            format!("modprobe xfs; mkfs.xfs -fqK {device}; mount -t xfs {device} /mnt")
        }
        FileSystem::Btrfs => {
            format!("modprobe btrfs; mkfs.btrfs -fqK {device}; mount -t btrfs {device} /mnt")
        }
        // Given a whole drive, zpool waits for udev to show the partitions that it makes.
        FileSystem::Zfs => format!(
            "modprobe zfs; {}; zpool create -f -o ashift=12 -m /mnt lab {device}p1",
            partition(&device, "")
        ),
    };
    must(guest, &format!("{script}; chmod 1777 /mnt; sync"));
    if stack == Stack::Nfs {
        must(guest, NFS);
    }
}

pub(super) fn remove(guest: &mut Guest, stack: Stack, file_system: FileSystem) {
    must(guest, if file_system == FileSystem::Zfs { "zpool destroy lab" } else { "umount /mnt" });
    let script = match stack {
        Stack::Plain => "true".into(),
        Stack::Raid(_) => "mdadm --stop /dev/md0".into(),
        Stack::LvmStripe | Stack::LvmRaid5 => format!("lvm vgremove {LVM} -fy lab"),
        Stack::Crypt => "cryptsetup close lab".into(),
        Stack::Integrity | Stack::Fabrics | Stack::Nfs => {
            panic!("{stack:?} cannot be replaced; boot another guest")
        }
    };
    let wipe = "for each in $drives; do dd if=/dev/zero of=$each bs=1M count=1 conv=fsync; done";
    must(guest, &format!("{script}; {wipe}"));
}
