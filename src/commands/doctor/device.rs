//! A block device and those below it.

use std::slice;

use super::device_findings;
use super::inspection::{Facts, Layer, SERIAL};
use crate::host::block::{Device, Kind, SECTOR};
use crate::model::finding::Finding;
use crate::model::size::{KIB, Size};
use crate::model::value::Value;

pub fn examine(device: &Device, findings: &mut Vec<Finding>) -> Layer {
    findings.extend(device_findings::of(device));
    let mut facts = vec![
        ("kind", kind(device).into()),
        ("size", device.value("size").map(|sectors: u64| Size(sectors * SECTOR)).into()),
    ];
    facts.extend(own_facts(device));
    if device.kind != Kind::Partition {
        let kib = |name| device.queue_value(name).map(|kib: u64| Size(kib * KIB)).into();
        facts.extend([
            ("logical_sector", device.queue_value("logical_block_size").map(Size).into()),
            ("physical_sector", device.queue_value("physical_block_size").map(Size).into()),
            ("largest_transfer", kib("max_sectors_kb")),
            ("scheduler", device.scheduler().into()),
        ]);
    }
    let below = device.below.iter().map(|lower| examine(lower, findings)).collect();
    Layer { name: device.name.clone(), facts, below }
}

fn kind(device: &Device) -> &'static str {
    match device.kind {
        Kind::Partition => "partition",
        Kind::Raid => "raid",
        Kind::Mapper => "mapper",
        Kind::Loop => "loop",
        Kind::Multipath => "multipath",
        Kind::Disk => "drive",
    }
}

fn own_facts(device: &Device) -> Facts {
    let text = |file| Value::from(device.value::<String>(file));
    match device.kind {
        Kind::Partition => {
            vec![("start", device.value("start").map(|sectors: u64| Size(sectors * SECTOR)).into())]
        }
        Kind::Raid => vec![
            ("raid_level", device.raid_level().into()),
            (
                "raid_chunk",
                device.value("md/chunk_size").filter(|bytes| *bytes > 0).map(Size).into(),
            ),
        ],
        Kind::Mapper => {
            let level = device.raid_level().map(|level| ("raid_level", level.into()));
            [("mapper_name", text("dm/name"))].into_iter().chain(level).collect()
        }
        Kind::Loop => vec![("image", text("loop/backing_file"))],
        Kind::Multipath | Kind::Disk => {
            let (identity, links) = (device.identity(), device.links());
            vec![
                ("model", identity.model.into()),
                (SERIAL, identity.serial.into()),
                ("firmware", identity.firmware.into()),
                ("state", device.state().into()),
                ("pcie_link", links.map(|links| links.current.to_string()).into()),
                ("pcie_link_max", links.and_then(|links| Some(links.most?.to_string())).into()),
                ("numa_node", Device::numa_node(slice::from_ref(device)).into()),
                (
                    "temperature_celsius",
                    device.sensor().and_then(|sensor| sensor.celsius()).map(f64::round).into(),
                ),
            ]
        }
    }
}
