//! What can be wrong with a block device.

use std::collections::BTreeSet;
use std::slice;

use crate::host::block::{Device, Kind, SECTOR};
use crate::host::drive::Links;
use crate::model::finding::Finding;
use crate::model::size::{GIB, KIB};

pub fn of(device: &Device) -> impl Iterator<Item = Finding> {
    let checks = [
        link,
        scheduler,
        transfers,
        rotational,
        virtual_disk,
        path_down,
        temperature,
        misaligned,
        encrypted,
        raid_health,
        parity,
        mixed_members,
        split_nodes,
    ];
    checks.into_iter().filter_map(|check| check(device))
}

fn link(device: &Device) -> Option<Finding> {
    let Links { current, most, slot } = device.links()?;
    let most = most.filter(|most| most.bytes_per_second() > current.bytes_per_second())?;
    let fix = match slot.filter(|slot| slot.bytes_per_second() <= current.bytes_per_second()) {
        Some(slot) => format!("move it to a faster slot: this one offers {slot}"),
        None => "reseat the drive and its cable, and check the slot's lanes and speed in the BIOS"
            .into(),
    };
    let ceiling = current.bytes_per_second() / GIB as f64;
    let message = format!(
        "{}'s PCIe link is {current} of a possible {most}, which carries under {ceiling:.1} GiB/s",
        device.name
    );
    Some(Finding::new("slow-link", message, fix))
}

fn scheduler(device: &Device) -> Option<Finding> {
    let name =
        Some(&device.name).filter(|name| device.kind == Kind::Disk && name.starts_with("nvme"))?;
    let scheduler = device.scheduler().filter(|chosen| chosen != "none")?;
    let message = format!(
        "{name} has the {scheduler} scheduler, which costs an NVMe drive CPU and gains nothing"
    );
    Some(Finding::new(
        "scheduler",
        message,
        format!("as root write none to /sys/block/{name}/queue/scheduler"),
    ))
}

fn transfers(device: &Device) -> Option<Finding> {
    let name = Some(&device.name).filter(|_| device.kind == Kind::Disk)?;
    let (set, most): (u64, u64) =
        (device.queue_value("max_sectors_kb")?, device.queue_value("max_hw_sectors_kb")?);
    let better = Some(most.min(1024)).filter(|better| set < 512 && set < *better)?;
    let message = format!(
        "the kernel splits requests to {name} at {set}K, although the drive accepts {better}K"
    );
    Some(Finding::new(
        "small-transfers",
        message,
        format!("as root write {better} to /sys/block/{name}/queue/max_sectors_kb"),
    ))
}

fn rotational(device: &Device) -> Option<Finding> {
    let spins = device.kind == Kind::Disk
        && device.queue_value("rotational") == Some(1)
        && !device.is_virtual();
    spins.then(|| {
        Finding::new(
            "rotational",
            format!(
                "{} says that it is a spinning disk, and those are too slow for swapping",
                device.name
            ),
            "put the folder on an SSD",
        )
    })
}

fn virtual_disk(device: &Device) -> Option<Finding> {
    let name = Some(&device.name).filter(|_| device.kind == Kind::Disk && device.is_virtual())?;
    let (what, fix) = match device.is_cloud_volume() {
        true => (
            "a cloud volume, which is served over the network and capped by its type and the \
             machine's",
            "swap to the machine's local NVMe drives; to see this volume's speed once its burst \
             credit is used up, measure with --time 30m",
        ),
        false => (
            "a virtual disk, whose host may cache or throttle it unseen",
            "measure with a --file-size larger than the host's cache, and --time 5m",
        ),
    };
    Some(Finding::new("virtual-disk", format!("{name} is {what}"), fix))
}

fn path_down(device: &Device) -> Option<Finding> {
    const OF_NVME: [&str; 4] = ["connecting", "resetting", "deleting", "dead"];
    const OF_SCSI: [&str; 3] = ["offline", "transport-offline", "blocked"];
    let is_down = |state: &String| OF_NVME.iter().chain(&OF_SCSI).any(|it| state.starts_with(it));
    let state = device.state().filter(is_down)?;
    Some(Finding::new(
        "path-down",
        format!("{} carries no requests, since its state is {state:?}", device.name),
        "check its cable, network and target; dmesg says what went wrong",
    ))
}

fn temperature(device: &Device) -> Option<Finding> {
    let sensor = device.sensor().filter(|_| device.kind == Kind::Disk)?;
    let (now, limit) = (sensor.celsius()?, sensor.limit()?);
    let message = format!("{} is at {now:.0} C, and may slow down from {limit:.0} C", device.name);
    (now >= limit - 5.0)
        .then(|| Finding::new("hot-drive", message, "improve its airflow, or fit a heat sink"))
}

fn misaligned(device: &Device) -> Option<Finding> {
    let start: u64 = device.value("start").filter(|_| device.kind == Kind::Partition)?;
    let message = format!(
        "{} starts at sector {start}, so every request straddles the drive's 4K pages",
        device.name
    );
    (!(start * SECTOR).is_multiple_of(4 * KIB)).then(|| {
        Finding::new(
            "misaligned-partition",
            message,
            "make the partition anew, starting at a multiple of 1M",
        )
    })
}

fn encrypted(device: &Device) -> Option<Finding> {
    device.value::<String>("dm/uuid").filter(|uuid| uuid.starts_with("CRYPT-"))?;
    let message = format!(
        "{} encrypts on the CPU, which can limit its speed, and aiobench's CPU times leave that \
         work out",
        device.name
    );
    let fix = "open it with --perf-no_read_workqueue and --perf-no_write_workqueue, or swap to a \
               plain volume";
    Some(Finding::new("encrypted", message, fix))
}

fn raid_health(device: &Device) -> Option<Finding> {
    let name = &device.name;
    if let missing @ 1.. = device.lost_members() {
        return Some(Finding::new(
            "raid-degraded",
            format!("{name} lacks {missing} of its members, which slows it down"),
            "replace them, and let the array rebuild",
        ));
    }
    let action = device.raid_activity()?;
    Some(Finding::new(
        "raid-busy",
        format!("{name} is busy with a {action}, which takes some of its drives' time"),
        "wait until /proc/mdstat, or lvs for LVM, shows that it has ended",
    ))
}

fn parity(device: &Device) -> Option<Finding> {
    let level =
        device.raid_level().filter(|level| matches!(&**level, "raid4" | "raid5" | "raid6"))?;
    let message = format!("{} is {level}, whose parity makes writes slow", device.name);
    Some(Finding::new("parity-raid", message, "use RAID 0: swapped tensors need no redundancy"))
}

fn mixed_members(device: &Device) -> Option<Finding> {
    let describe = |drive: &Device| {
        let identity = drive.identity();
        Some(format!("{} {}", identity.model?, identity.firmware.unwrap_or_default()))
    };
    let kinds: BTreeSet<_> = device.drives().into_iter().filter_map(describe).collect();
    (device.below.len() > 1 && kinds.len() > 1).then(|| {
        let message = format!(
            "{} mixes drives ({}), and goes at the pace of the slowest",
            device.name,
            Vec::from_iter(kinds).join(", ")
        );
        Finding::new("mixed-members", message, "use one model with one firmware")
    })
}

fn split_nodes(device: &Device) -> Option<Finding> {
    let nodes: BTreeSet<_> = device
        .below
        .iter()
        .filter_map(|member| Device::numa_node(slice::from_ref(member)))
        .collect();
    (device.kind != Kind::Multipath && nodes.len() > 1).then(|| {
        let message = format!(
            "the drives of {} are on {} NUMA nodes, so some traffic always crosses sockets",
            device.name,
            nodes.len()
        );
        Finding::new(
            "split-numa",
            message,
            "if the link between the sockets limits the speed, make one array for each NUMA node",
        )
    })
}
