//! Puts each folder's workers on the NUMA node of its drives.

use std::collections::BTreeMap;

use super::Request;
use crate::host::block::Device;
use crate::host::cpus;
use crate::host::sysfs::Sysfs;
use crate::model::placement::{Numa, NumberSet, Place};
use crate::model::refusal::Refusal;
use crate::model::target::Target;

pub(super) fn assign(request: &Request, targets: &mut [Target]) -> Result<(), Refusal> {
    let (sysfs, allowed) = (Sysfs::live(), cpus::allowed());
    let nodes = sysfs.nodes();
    let threads = request.all_threads() as usize / targets.len();
    for (index, target) in targets.iter_mut().enumerate() {
        target.place = match &request.options.numa {
            Numa::Nodes(asked) => on_node(asked[index], &nodes, &allowed)?,
            Numa::Auto if nodes.len() > 1 => near(
                Device::numa_node(&Device::behind(&sysfs, &target.path)),
                &nodes,
                &allowed,
                threads,
            ),
            Numa::Auto | Numa::Off => Place::default(),
        };
    }
    Ok(())
}

fn on_node(
    node: u32,
    nodes: &BTreeMap<u32, NumberSet>,
    allowed: &NumberSet,
) -> Result<Place, Refusal> {
    let usable = |node: &u32| Some(nodes.get(node)?.within(allowed)).filter(|cpus| cpus.len() > 0);
    usable(&node).map(|cpus| Place { node: Some(node), cpus: Some(cpus) }).ok_or_else(|| {
        let allowed = match NumberSet(
            nodes.keys().copied().filter(|node| usable(node).is_some()).collect(),
        ) {
            usable if usable.len() == 0 => "a machine without nodes".into(),
            usable => format!("nodes {usable}"),
        };
        Refusal::Unavailable { flag: "--numa", asked: format!("node {node}"), allowed }
    })
}

/// Crowding many threads onto the one or two CPUs that a launcher happened to grant on the right
/// node would cost more than the distance does.
fn near(
    node: Option<u32>,
    nodes: &BTreeMap<u32, NumberSet>,
    allowed: &NumberSet,
    threads: usize,
) -> Place {
    let enough = threads.min(allowed.len() / nodes.len() / 2);
    let is_roomy = |place: &Place| place.cpus.as_ref().is_some_and(|cpus| cpus.len() >= enough);
    node.and_then(|node| on_node(node, nodes, allowed).ok()).filter(is_roomy).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_go_near_the_drive_where_the_allowed_cpus_leave_room() {
        let set = |list: &str| list.parse::<NumberSet>().unwrap();
        let nodes = BTreeMap::from([(0, set("0-31")), (1, set("32-63"))]);
        let cpus = |node, allowed, threads| near(node, &nodes, &set(allowed), threads).cpus;
        assert_eq!(cpus(Some(1), "0-63", 64), Some(set("32-63")));
        assert_eq!(cpus(Some(1), "16-47", 8), Some(set("32-47")));
        assert_eq!(cpus(Some(1), "0-32", 1), Some(set("32")));
        assert_eq!(cpus(Some(1), "0-32", 8), None);
        assert_eq!(cpus(Some(1), "0-31", 1), None);
        assert_eq!(cpus(None, "0-63", 1), None);
    }
}
