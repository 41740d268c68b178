//! Arrays of md and of LVM. Only root may ask LVM, so its arrays are told by their members.

use super::block::{Device, Kind};

impl Device {
    /// Such as `raid5`.
    pub fn raid_level(&self) -> Option<String> {
        if self.kind == Kind::Raid {
            return self.value("md/level");
        }
        let images = self.lvm_images();
        let size = |device: &Self| device.value::<f64>("size").filter(|sectors| *sectors > 0.0);
        let stripes = (size(self)? / size(images.first()?)?).round() as usize;
        lvm_level(images.len(), stripes).map(str::to_owned)
    }

    pub fn is_lvm_raid(&self) -> bool {
        !self.lvm_images().is_empty()
    }

    pub fn lost_members(&self) -> usize {
        // LVM keeps the image of a lost drive, with nothing below it.
        let is_lost = |image: &&Self| image.ends().iter().any(|end| end.name.starts_with("dm-"));
        self.value("md/degraded")
            .unwrap_or_else(|| self.lvm_images().into_iter().filter(is_lost).count())
    }

    /// What the array is doing by itself, such as a `resync` or a `check`.
    pub fn raid_activity(&self) -> Option<String> {
        if !self.is_lvm_raid() {
            let action = self.value::<String>("md/sync_action");
            return action.filter(|action| action != "idle" && action != "frozen");
        }
        // Its only trace is a kernel thread, which has this name for every volume.
        let processes = procfs::process::all_processes().ok()?.flatten();
        (processes.filter_map(|process| process.stat().ok()))
            .filter_map(|stat| Some(stat.comm.strip_prefix("mdX_")?.to_owned()))
            .find(|action| action == "resync" || action == "reshape")
    }

    fn lvm_images(&self) -> Vec<&Self> {
        let is_image = |member: &&Self| {
            let name = member.value::<String>("dm/name").unwrap_or_default();
            name.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with("_rimage_")
        };
        self.below.iter().filter(is_image).collect()
    }
}

/// `stripes` is how many images' worth of data the volume holds. RAID 4 looks like RAID 5, and LVM
/// makes no RAID 6 of four images.
fn lvm_level(images: usize, stripes: usize) -> Option<&'static str> {
    Some(match images.checked_sub(stripes)? {
        0 => "raid0",
        _ if stripes == 1 => "raid1",
        spare if spare >= stripes => "raid10",
        1 => "raid5",
        2 => "raid6",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_lvms_layouts_is_told_by_its_images_and_stripes() {
        let layouts = [(3, 3), (2, 1), (3, 1), (4, 2), (6, 3), (3, 2), (8, 7), (5, 3), (2, 3)];
        assert_eq!(
            layouts.map(|(images, stripes)| lvm_level(images, stripes).unwrap_or("none")),
            ["raid0", "raid1", "raid1", "raid10", "raid10", "raid5", "raid5", "raid6", "none"]
        );
    }
}
