//! What a drive says about itself: who made it, how it is attached, and how hot it is.

use std::fmt;
use std::path::{Path, PathBuf};

use super::block::{Device, Kind};
use super::read_value;
use super::sysfs::{entries, name_of};
use crate::model::target::Drive;

/// A PCIe link's speed in GT/s, and its lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    speed: f64,
    width: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Links {
    pub current: Link,
    pub most: Option<Link>,
    /// The most that the slot can do.
    pub slot: Option<Link>,
}

pub struct Sensor(PathBuf);

impl Device {
    pub fn identity(&self) -> Drive {
        let text = |names: &[&str]| {
            let files =
                self.own_folders().flat_map(|folder| names.iter().map(|name| folder.join(name)));
            files.filter_map(read_value::<String>).find(|text| !text.is_empty())
        };
        Drive {
            name: self.name.clone(),
            model: text(&["model"]),
            serial: text(&["serial"]).or_else(|| self.scsi_serial()),
            firmware: text(&["firmware_rev", "rev"]),
        }
    }

    /// Only an NVMe drive has a link of its own. An emulator's link is made up.
    pub fn links(&self) -> Option<Links> {
        let is_emulated = self.is_virtual();
        let function = self.own_folders().find(|folder| folder.join("current_link_speed").exists());
        let function = function.filter(|_| self.name.starts_with("nvme") && !is_emulated)?;
        Some(Links {
            current: Link::read(function, "current")?,
            most: Link::read(function, "max"),
            slot: function.parent().and_then(|port| Link::read(port, "max")),
        })
    }

    /// Whether a hypervisor serves it.
    pub fn is_virtual(&self) -> bool {
        ["vd", "xvd"].iter().any(|start| self.name.starts_with(start))
            || self.model_has(&["qemu", "vmware", "vbox", "virtual"])
            || self.is_cloud_volume()
    }

    /// Whether a cloud serves it over its network, though it looks like a local drive.
    pub fn is_cloud_volume(&self) -> bool {
        // Of Amazon and Alibaba, Azure, Google by NVMe and by SCSI, and Oracle.
        self.model_has(&[
            "elastic block stor",
            "msft nvme accelerator",
            "nvme_card-pd",
            "persistentdisk",
            "blockvolume",
        ])
    }

    fn model_has(&self, words: &[&str]) -> bool {
        let model = self.identity().model.unwrap_or_default().to_lowercase();
        words.iter().any(|word| model.contains(word))
    }

    /// That of its controller or SCSI device, such as `live` or `connecting`.
    pub fn state(&self) -> Option<String> {
        self.own_folders().find_map(|folder| read_value(folder.join("state")))
    }

    /// Whether another machine serves it.
    pub fn is_remote(&self) -> bool {
        let transport =
            self.own_folders().find_map(|folder| read_value::<String>(folder.join("transport")));
        let is_iscsi = self.folder.ancestors().any(|folder| name_of(folder).starts_with("session"));
        ["nbd", "rbd"].iter().any(|start| self.name.starts_with(start))
            || is_iscsi
            || matches!(transport.as_deref(), Some("tcp" | "rdma" | "fc"))
    }

    pub fn is_memory(&self) -> bool {
        ["zram", "ram", "nullb"].iter().any(|start| self.name.starts_with(start))
    }

    pub fn sensor(&self) -> Option<Sensor> {
        if self.kind == Kind::Multipath {
            return self.below.iter().find_map(Self::sensor);
        }
        // Depending on the kernel's age, `hwmon2` lies in the device's folder or in its `hwmon`.
        let places =
            self.own_folders().flat_map(|folder| [entries(folder), entries(&folder.join("hwmon"))]);
        let is_sensor = |path: &PathBuf| {
            name_of(path).starts_with("hwmon") && path.join("temp1_input").exists()
        };
        places.flatten().find(is_sensor).map(Sensor)
    }

    /// Its own, and those of its controller and PCI function, or of its SCSI device.
    fn own_folders(&self) -> impl Iterator<Item = &Path> {
        let levels = if self.name.starts_with("nvme") { 4 } else { 3 };
        self.folder
            .ancestors()
            .take(levels)
            .filter(|_| matches!(self.kind, Kind::Disk | Kind::Multipath))
    }

    /// The page starts with four bytes of header.
    fn scsi_serial(&self) -> Option<String> {
        let page =
            self.own_folders().find_map(|folder| std::fs::read(folder.join("vpd_pg80")).ok())?;
        Some(String::from_utf8_lossy(page.get(4..)?).trim_matches([' ', '\0']).to_owned())
    }
}

impl Link {
    /// The speed is spelled `16.0 GT/s PCIe`, `8 GT/s` or `Unknown`.
    fn read(function: &Path, which: &str) -> Option<Self> {
        let speed: String = read_value(function.join(format!("{which}_link_speed")))?;
        let width = read_value(function.join(format!("{which}_link_width")))?;
        Some(Self { speed: speed.split(' ').next()?.parse().ok()?, width })
            .filter(|_| (1..=32).contains(&width))
    }

    /// In one direction, after the line code. Packet headers take about a tenth more.
    pub fn bytes_per_second(self) -> f64 {
        let payload = if self.speed < 8.0 { 8.0 / 10.0 } else { 128.0 / 130.0 };
        self.speed * 1e9 / 8.0 * payload * f64::from(self.width)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} GT/s x{}", self.speed, self.width)
    }
}

impl Sensor {
    /// A drive without a thermometer reports 0 K.
    pub fn celsius(&self) -> Option<f64> {
        self.degrees("temp1_input").filter(|celsius| *celsius > -273.0)
    }

    /// Where the drive starts to warn, and commonly to slow down.
    pub fn limit(&self) -> Option<f64> {
        self.degrees("temp1_max").filter(|limit| *limit > 0.0)
    }

    fn degrees(&self, file: &str) -> Option<f64> {
        read_value::<f64>(self.0.join(file)).map(|thousandths| thousandths / 1e3)
    }
}
