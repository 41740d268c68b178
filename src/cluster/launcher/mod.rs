//! Reads this process's rank from what its launcher put into the environment.

mod tensorflow;

use itertools::Itertools;

/// Slurm gives higher step ids to batch scripts and interactive shells.
const LAST_REAL_STEP: u32 = 0xffff_ffef;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    /// Also any script that sets `RANK` and `WORLD_SIZE`.
    Torchrun,
    OpenMpi,
    Pmi,
    Srun,
    TensorFlow,
    Kubernetes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub launcher: Launcher,
    pub rank: u32,
    /// Kubernetes does not say.
    pub size: Option<u32>,
    /// Tells this job's files from those of others.
    pub job: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Role {
    Alone,
    Member(Member),
    /// A parameter server or an evaluator, which has nothing to measure.
    Idle,
}

#[derive(Debug, PartialEq)]
pub struct Detection {
    pub role: Role,
    /// Says which other variables gave another rank, and were ignored.
    pub conflict: Option<String>,
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one launcher's variables say.
struct Source {
    variables: String,
    role: Result<Role, String>,
    /// Whether other launchers commonly run inside this one.
    is_often_outer: bool,
}

pub fn is_launched() -> bool {
    !role().is_ok_and(|found| found.role == Role::Alone)
}

pub fn role() -> Result<Detection, String> {
    use std::io::IsTerminal;
    role_in(
        &|name| std::env::var(name).ok().filter(|text| !text.is_empty()),
        std::io::stdin().is_terminal(),
    )
}

fn role_in(variable: Environment, has_terminal: bool) -> Result<Detection, String> {
    let mut sources = sources(variable, has_terminal).into_iter();
    let Some(Source { variables, role, .. }) = sources.next() else {
        return Ok(Detection { role: Role::Alone, conflict: None });
    };
    let role = role?;
    let conflict = sources.find_map(|other| {
        let (Role::Member(own), Ok(Role::Member(theirs))) = (&role, &other.role) else {
            return None;
        };
        let (size, their_size) = own.size.zip(theirs.size)?;
        let disagrees = match other.is_often_outer {
            true => own.launcher == Launcher::Torchrun && their_size > size,
            false => (own.rank, size) != (theirs.rank, their_size),
        };
        disagrees.then(|| {
            format!(
                "this process is rank {} of {size} by {variables}, but rank {} of {their_size} \
                 by {}, which is ignored",
                own.rank, theirs.rank, other.variables
            )
        })
    });
    Ok(Detection { role, conflict })
}

/// In order of precedence. An inner launcher inherits the outer one's variables, and all
/// inherit a `RANK` that a shell or an image has set.
fn sources(variable: Environment, has_terminal: bool) -> Vec<Source> {
    let is_set = |name: &str| variable(name).is_some();
    let is_one = |name: &str| number(variable, name) == Ok(1);
    let numbered = |launcher, rank: &str, size: &str, job: &[&str]| {
        let job = job.iter().filter_map(|name| variable(name)).join(".");
        let role = number(variable, rank).and_then(|rank| {
            let (size, job) = (Some(number(variable, size)?), (!job.is_empty()).then_some(job));
            Ok(Role::Member(Member { launcher, rank, size, job }))
        });
        let is_often_outer = launcher != Launcher::Torchrun;
        (is_set(rank) && is_set(size)).then(|| Source {
            variables: rank.to_owned(),
            role,
            is_often_outer,
        })
    };
    // MASTER_ADDR and TORCHELASTIC_RESTART_COUNT can differ between the nodes of one job.
    let mut torch =
        numbered(Launcher::Torchrun, "RANK", "WORLD_SIZE", &["TORCHELASTIC_RUN_ID", "MASTER_PORT"]);
    // Only torchrun sets the first, and only DeepSpeed's launcher the second.
    let inner_torch = torch.take_if(|_| is_set("TORCHELASTIC_RUN_ID") || is_set("CROSS_RANK"));
    let lone_torch = torch.take_if(|_| is_one("WORLD_SIZE"));
    let open_mpi = numbered(
        Launcher::OpenMpi,
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        &["PMIX_NAMESPACE"],
    );

    let is_a_step = number(variable, "SLURM_STEP_ID").is_ok_and(|step| step <= LAST_REAL_STEP);
    let is_a_shell = is_set("SLURM_PTY_PORT") && has_terminal;
    let step = ["SLURM_JOB_ID", "SLURM_STEP_ID"];
    let pmi = numbered(Launcher::Pmi, "PMI_RANK", "PMI_SIZE", &step).filter(|_| !is_a_shell);
    let srun = numbered(Launcher::Srun, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", &step)
        .filter(|_| is_a_step && !is_a_shell);
    // A script may start each rank as a step of its own, and number them itself.
    let is_a_lone_step = is_one("SLURM_STEP_NUM_TASKS") && (pmi.is_none() || is_one("PMI_SIZE"));
    let [[pmi, srun], [lone_pmi, lone_srun]] =
        if is_a_lone_step { [[None, None], [pmi, srun]] } else { [[pmi, srun], [None, None]] };

    let (tensorflow, kubernetes) = (tensorflow::source(variable), kubernetes(variable));
    [inner_torch, open_mpi, pmi, srun, torch, tensorflow]
        .into_iter()
        .chain([lone_pmi, lone_srun, kubernetes, lone_torch])
        .flatten()
        .collect()
}

fn number(variable: Environment, name: &str) -> Result<u32, String> {
    let text = variable(name).ok_or_else(|| format!("{name} is not set"))?;
    text.trim().parse().map_err(|_| format!("{name} is {text:?}, not a number"))
}

fn kubernetes(variable: Environment) -> Option<Source> {
    const INDEX: &str = "JOB_COMPLETION_INDEX";
    let member =
        |rank| Role::Member(Member { launcher: Launcher::Kubernetes, rank, size: None, job: None });
    let role = number(variable, INDEX).map(member);
    variable(INDEX).map(|_| Source { variables: INDEX.into(), role, is_often_outer: true })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRUN: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0";
    const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2";

    fn read(environment: &str, has_terminal: bool) -> Result<Detection, String> {
        let variable = |name: &str| {
            environment
                .split(' ')
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
                .map(str::to_owned)
        };
        role_in(&variable, has_terminal)
    }

    /// A `!` stands for the warning of a conflict.
    fn found(environment: &str, has_terminal: bool) -> String {
        match read(environment, has_terminal) {
            Ok(Detection { role: Role::Member(it), conflict }) => {
                let mark = conflict.map_or("", |_| "!");
                format!("{:?} {}/{}{mark}", it.launcher, it.rank, it.size.unwrap_or(0))
                    .to_lowercase()
            }
            other => format!("{:?}", other.map(|found| found.role)),
        }
    }

    fn worker(index: &str) -> String {
        format!(
            r#"TF_CONFIG={{"cluster":{{"worker":["a","b"]}},"task":{{"type":"worker"{index}}}}}"#
        )
    }

    #[test]
    fn inherited_variables_never_beat_the_launcher_that_started_the_process() {
        let (stale, second) = ("RANK=0 WORLD_SIZE=1", worker(r#","index":1"#));
        let lone_step = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_ID=3";
        for (environment, expected) in [
            (format!("{stale} {OPEN_MPI}"), "openmpi 1/2!"),
            (format!("RANK=1 WORLD_SIZE=2 {OPEN_MPI}"), "openmpi 1/2"),
            (format!("RANK=x WORLD_SIZE=2 {OPEN_MPI}"), "openmpi 1/2"),
            (format!("{stale} PMI_RANK=1 PMI_SIZE=2"), "pmi 1/2!"),
            (format!("RANK=0 WORLD_SIZE=4 {SRUN}"), "srun 1/4!"),
            (format!("{second} {SRUN}"), "srun 1/4!"),
            (format!("{stale} {second}"), "tensorflow 1/2!"),
            (format!("{stale} JOB_COMPLETION_INDEX=3"), "kubernetes 3/0"),
            (format!("{stale} TORCHELASTIC_RUN_ID=x {OPEN_MPI}"), "torchrun 0/1!"),
            (format!("RANK=9 WORLD_SIZE=16 TORCHELASTIC_RUN_ID=x {OPEN_MPI}"), "torchrun 9/16"),
            (format!("RANK=9 WORLD_SIZE=32 CROSS_RANK=1 {SRUN}"), "torchrun 9/32"),
            (format!("RANK=1 WORLD_SIZE=2 {lone_step} PMI_RANK=0 PMI_SIZE=1"), "torchrun 1/2"),
            (format!("{lone_step} PMI_RANK=1 PMI_SIZE=2 RANK=0 WORLD_SIZE=8"), "pmi 1/2!"),
            (format!("{second} {lone_step}"), "tensorflow 1/2"),
        ] {
            assert_eq!(found(&environment, false), expected, "{environment}");
        }
    }

    #[test]
    fn a_task_index_is_read_as_tensorflow_reads_it_and_never_guessed() {
        for index in ["1", r#""1""#, r#""+1""#, "1.0"] {
            assert_eq!(found(&worker(&format!(r#","index":{index}"#)), false), "tensorflow 1/2");
        }
        for index in [r#""one""#, "-1", "2", "null", "4294967296"] {
            let error = read(&worker(&format!(r#","index":{index}"#)), false).unwrap_err();
            assert!(error.contains(index), "{error}");
        }
        assert_eq!(read(&worker(""), false), Err("TF_CONFIG has no task.index".into()));
    }

    #[test]
    fn each_launcher_is_known_and_an_inner_one_wins() {
        let srun = SRUN;
        let cluster = r#"{"chief":["c"],"worker":["a","b"],"ps":["p"]}"#;
        for (environment, expected) in [
            (srun.to_owned(), "srun 1/4"),
            (format!("{srun} SLURM_PTY_PORT=9"), "srun 1/4"),
            (format!("{srun} PMI_RANK=5 PMI_SIZE=8"), "pmi 5/8"),
            (format!("{srun} OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_SIZE=8"), "openmpi 6/8"),
            (
                format!("{srun} PMI_RANK=5 PMI_SIZE=8 RANK=9 WORLD_SIZE=32 TORCHELASTIC_RUN_ID=x"),
                "torchrun 9/32",
            ),
            (
                format!(
                    r#"TF_CONFIG={{"cluster":{cluster},"task":{{"type":"worker","index":1}}}}"#
                ),
                "tensorflow 2/3",
            ),
            (
                format!(r#"TF_CONFIG={{"cluster":{cluster},"task":{{"type":"ps","index":0}}}}"#),
                "Ok(Idle)",
            ),
            (
                r#"CLUSTER_SPEC={"worker":["a","b"],"ps":["p"]} JOB_NAME=worker TASK_INDEX=0"#
                    .into(),
                "tensorflow 0/2",
            ),
            ("JOB_COMPLETION_INDEX=3".into(), "kubernetes 3/0"),
            ("RANK=x WORLD_SIZE=2".into(), r#"Err("RANK is \"x\", not a number")"#),
        ] {
            assert_eq!(found(&environment, false), expected, "{environment}");
        }
    }

    #[test]
    fn a_plain_run_inside_an_allocation_stays_plain() {
        for environment in [
            "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=7",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=4294967290",
            "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_ID=0 SLURM_PTY_PORT=9 PMI_RANK=0 \
             PMI_SIZE=4",
            r#"TF_CONFIG={} CLUSTER_SPEC={"cluster":{}} JOB_NAME=x WORLD_SIZE=8"#,
        ] {
            assert_eq!(found(environment, true), "Ok(Alone)", "{environment}");
        }
    }
}
