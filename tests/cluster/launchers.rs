//! Real Slurm, Open MPI and MPICH, each in a network namespace of its own.

use itertools::Itertools;

use crate::common::cgroups::{THROTTLING, Throttle, can_throttle};
use crate::common::mounts::Mount;
use crate::common::{MIB, Ran, Sandbox, is_root, works};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/cluster");
const SMALL: &str =
    "--op read --size 2M --threads 1 --queue-depth 1,4,8 --block-size 1M --loops 3 --format json";
const OPEN_MPI: &str = "mpirun.openmpi --oversubscribe --bind-to none -n 4";
const MPICH: &str = "mpiexec.mpich -n 4";
const RANK: &str = "${PMI_RANK:-${PMIX_RANK:-$SLURM_PROCID}}";

fn has(programs: &str) -> bool {
    is_root()
        && programs.split(' ').all(|program| works(&format!("command -v {program}")))
        && works("unshare --net --pid --fork --mount-proc ip link set lo up")
}

/// Beside a Slurm, if the script has a use for one. A hang ends as status 124.
fn isolated(sandbox: &Sandbox, script: &str) -> Ran {
    let settings = "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
                    OMPI_MCA_oob_tcp_if_include=lo";
    sandbox.write("job.sh", format!("{settings}\n{script}"));
    let around = match script.contains("mpirun") || script.contains("mpiexec") {
        true => "unshare --net --pid --fork --kill-child --mount-proc bash -c 'ip link set lo up \
                 && ip address add 127.0.0.2/8 dev lo && \"$@\"' -"
            .to_owned(),
        false => format!("bash '{SCRIPTS}/throwaway-slurm.sh'"),
    };
    sandbox.shell(&format!("timeout -s KILL 100 {around} bash job.sh"))
}

/// Each rank runs `before`, then sweeps in a folder of its own, so no file system is shared.
fn launch(sandbox: &Sandbox, launcher: &str, before: &str, flags: &str) -> Ran {
    sandbox.write(
        "rank.sh",
        format!(
            "rank={RANK}; mkdir -p node$rank; cd node$rank; dir=.\n{before}\nexec \"$AIOBENCH\" \
             sweep $dir {SMALL} {flags}"
        ),
    );
    isolated(sandbox, &format!("{launcher} bash rank.sh"))
}

fn works_under(launcher: &str, transport: &str) {
    let sandbox = Sandbox::new();
    let ran = launch(
        &sandbox,
        launcher,
        "if [ $rank = 2 ]; then sleep 1; date +%s.%N >../arrived; fi",
        "",
    )
    .exits(0)
    .says(&format!("synchronised by {transport}"));
    let (rows, arrived) = (ran.rows(), sandbox.read("arrived").trim().parse::<f64>().unwrap());
    assert!(
        rows.len() == 12 && rows.iter().all(|row| row["started"].as_f64().unwrap() > arrived),
        "{ran:?}"
    );
    assert!(
        ran.json()["cluster"]
            .as_array()
            .unwrap()
            .iter()
            .all(|point| point["nodes"] == 4 && point["total_speed"].is_f64())
    );
    let at_rank_0 =
        sandbox.run("report node0/aiobench-logs --format json --strict").exits(0).rows();
    assert_eq!((at_rank_0.len(), sandbox.run("report node3 --format json").rows().len()), (12, 3));

    let broken = "if [ $rank = 1 ]; then dir=missing; fi";
    let ran = launch(&sandbox, launcher, broken, "").says("rank 1 on ").says("is not a folder");
    assert!(ran.code != Some(0) && ran.stdout.trim().is_empty(), "{ran:?}");
    let ran = launch(&sandbox, launcher, broken, "--keep-going --output out.json")
        .says("is not a folder");
    assert!(
        ran.code != Some(0) && sandbox.read("node0/out.json").contains("\"nodes\":3,"),
        "{ran:?}"
    );

    let ran = launch(
        &sandbox,
        launcher,
        "if [ $rank = 3 ]; then exec sleep 600; fi",
        "--sync-timeout 1s",
    )
    .says("timed out while it waited");
    assert!(ran.code.is_some_and(|code| code != 0), "{ran:?}");
}

#[test]
fn mpich() {
    need!(has("mpiexec.mpich"), "root and MPICH");
    works_under(MPICH, "pmi");
}

#[test]
fn open_mpi() {
    need!(has("mpirun.openmpi"), "root and Open MPI");
    works_under(OPEN_MPI, "pmix");
    // With this store, a key that is used again first gives its old value.
    launch(&Sandbox::new(), OPEN_MPI, "export PMIX_MCA_gds=hash", "").exits(0);
    let sandbox = Sandbox::new();
    sandbox.write("hosts", "localhost\n");
    let ran = isolated(
        &sandbox,
        &format!(
            "MPIRUN=mpirun.openmpi bash '{SCRIPTS}/mpirun.sh' hosts . --size 1M --threads 2 \
             --loops 1"
        ),
    )
    .exits(0);
    assert!(
        ran.stdout.contains("best")
            && !ran.stdout.contains(['\x1b'])
            && !ran.stderr.contains("pinned"),
        "{ran:?}"
    );
}

#[test]
fn a_rank_that_was_inherited_does_not_beat_the_launchers() {
    need!(
        has("mpirun.openmpi mpiexec.mpich slurmctld slurmd srun munged"),
        "root, Open MPI, MPICH and Slurm"
    );
    for launcher in [OPEN_MPI, MPICH, "srun -K --mpi=pmi2 -N 4"] {
        let ran = launch(&Sandbox::new(), &format!("RANK=0 WORLD_SIZE=1 {launcher}"), "", "")
            .exits(0)
            .says("but rank 0 of 1 by RANK, which is ignored");
        assert_eq!(ran.json()["cluster"][0]["nodes"], 4, "{launcher}");
    }
}

#[test]
fn the_batch_script_and_the_manuals_commands_give_each_rank_its_whole_node() {
    need!(has("slurmctld slurmd sbatch salloc srun munged"), "root and Slurm");
    let sandbox = Sandbox::new();
    let stand_in = "#!/bin/sh\necho $SLURMD_NODENAME $SLURM_CPUS_ON_NODE >>cpus\n";
    sandbox.write("bin/aiobench", stand_in);
    let typed =
        include_str!("../../docs/cluster.md").lines().filter_map(|it| it.strip_prefix("$ "));
    let mut commands: Vec<_> =
        typed.filter(|line| line.contains("srun")).map(|line| line.replace("500", "4")).collect();
    commands.push(format!("sbatch --wait -N 4 '{SCRIPTS}/sweep.sbatch' ."));
    // The manual also warns of this one.
    commands.push("salloc --exclusive -N 4 srun --exclusive aiobench".into());
    let script = format!(
        "set -e; chmod +x bin/*; export PATH=$PWD/bin:$PATH AIOBENCH=aiobench\n{}",
        commands.iter().map(|it| format!("{it} >&2; sort cpus | xargs; rm cpus\n")).join("")
    );
    assert_eq!(
        isolated(&sandbox, &script).exits(0).stdout,
        "n1 16 n2 16 n3 8 n4 8\n".repeat(3) + "n1 1 n2 1 n3 1 n4 1\n"
    );
}

#[test]
fn slurm_with_pmi2() {
    need!(has("slurmctld slurmd srun munged"), "root and Slurm");
    works_under("srun -K --mpi=pmi2 -N 4", "pmi");
}

#[test]
fn slurm_with_pmix() {
    // Slurm's plugin loads it by this name, which Debian has only in libpmix-dev.
    let has_pmix = works("ldconfig -p | grep -q 'libpmix.so '");
    need!(has("slurmctld slurmd srun munged") && has_pmix, "root, Slurm and libpmix.so");
    let ran = launch(&Sandbox::new(), "srun -K --mpi=pmix -N 4", "", "")
        .exits(0)
        .says("synchronised by pmix");
    assert_eq!(ran.json()["cluster"][2]["nodes"], 4);
}

#[test]
fn of_four_slurm_nodes_the_throttled_one_is_named() {
    need!(
        has("slurmctld slurmd srun munged") && can_throttle(),
        &format!("Slurm, and {THROTTLING}")
    );
    let sandbox = Sandbox::new();
    let mount = Mount::ext4(&sandbox, 512);
    let throttle = Throttle::on(&mount);
    throttle.set("read", Some(4 * MIB));
    let slow = format!(
        "if [ $SLURMD_NODENAME = n3 ]; then echo $$ >{}/cgroup.procs; dir=m; fi",
        throttle.group.display()
    );
    let flags = "--op read --size 2M --threads 1 --queue-depth 4 --block-size 128K,1M";
    sandbox.write("rank.sh", format!("dir=.; {slow}; exec \"$AIOBENCH\" sweep $dir {flags}"));
    // With no PMI, they meet in the log folder.
    let table =
        isolated(&sandbox, "srun -N 4 bash rank.sh").exits(0).says("synchronised by folder").stdout;
    assert!(table.contains("n3: an outlier in 2 of 2 points"), "{table}");
    let rows = sandbox.run("report --format json").rows();
    assert!(rows.iter().all(|row| row["seconds"].as_f64().unwrap() >= 1.0), "{rows:?}");
}

#[test]
fn a_batch_job_stays_plain_until_its_srun_and_scancel_leaves_nothing() {
    need!(has("slurmctld slurmd sbatch munged"), "root and Slurm");
    let sandbox = Sandbox::new();
    let script = format!(
        r#"set -e
        plain=$(sbatch --parsable -N 4 -o plain --wrap "$AIOBENCH run --size 1M --loops 1")
        job=$(sbatch --parsable -N 4 -o out '{SCRIPTS}/sweep.sbatch' . --size 1M --time 0.2s)
        until ls aiobench-logs/*/rank-0003/*_d32_*.txt; do sleep 0.1; done >/dev/null 2>&1
        scancel "$job"
        until [ -z "$(squeue --noheader)" ]; do sleep 0.1; done
        ! grep -ls '^aiobench' /proc/[0-9]*/comm"#
    );
    isolated(&sandbox, &script).exits(0);
    assert!(
        sandbox.read("plain").contains("E2E Read Speed")
            && !sandbox.read("plain").contains("cluster.")
    );
    assert!(sandbox.run("report --strict").exits(0).stdout.contains("best total"));
    assert_eq!(sandbox.list("."), ["aiobench-logs", "job.sh", "out", "plain"]);
}
