//! What `load` reads, and what it reports.

use itertools::Itertools;
use serde_json::Value as Json;

use crate::common::mounts::{MOUNTING, Mount, can_mount};
use crate::common::{Sandbox, codes, models, works};

const VLLM: [&str; 6] = ["safetensors", "eager", "prefetch", "runai", "fastsafetensors", "ceiling"];

/// Gives its bytes. No size is a whole number of sectors.
pub fn write_shards(sandbox: &Sandbox, folder: &str) -> u64 {
    let shards = [
        models::safetensors(&[("embed", 2001, 1001), ("layers.0.o_proj.weight", 1001, 2003)]),
        models::safetensors(&[("layers.1.q_proj.weight", 3001, 1001), ("empty", 0, 7)]),
        models::safetensors(&[("norm", 1, 7)]),
    ];
    for (number, bytes) in (1..).zip(&shards) {
        sandbox.write(&format!("{folder}/model-0000{number}-of-00003.safetensors"), bytes);
    }
    shards.iter().map(|bytes| bytes.len() as u64).sum()
}

fn loaders(rows: &[Json]) -> Vec<&str> {
    rows.iter().map(|row| row["loader"].as_str().unwrap()).sorted().collect()
}

#[test]
fn each_loader_gets_the_whole_model_from_the_disk_in_each_load() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    let (bytes, gguf) =
        (write_shards(&sandbox, "m"), models::gguf(&[("a", 99_999), ("b", 77_777)]));
    sandbox.write("blob", &gguf);
    let of_vllm = VLLM.into_iter().cartesian_product(["m", "m --ranks 3"]).map(|it| (it, bytes));
    let of_llama = ["llama-mmap", "llama-read", "llama-dio", "ceiling"];
    for ((loader, model), bytes) in
        of_vllm.chain(of_llama.map(|it| ((it, "blob"), gguf.len() as u64)))
    {
        let flags = format!("load {model} --loader {loader} --rounds 2 --format json");
        let (ran, read, _) = sandbox.run_counted(&flags);
        let row = ran.exits(0).row();
        // With the warm-up. The kernel counts a request twice if it has to try it again.
        let loads = read as f64 / bytes as f64;
        assert!((2.98..6.0).contains(&loads), "{flags}: {loads}");
        assert!(row["loader"] == loader && row["bytes"] == bytes && row["passes"] == 2, "{row}");
        let speed = bytes as f64 / f64::from(1 << 30) / row["seconds"].as_f64().unwrap();
        assert!((row["read_speed"].as_f64().unwrap() / speed - 1.0).abs() < 1e-6, "{row}");
    }
}

#[test]
fn it_advises_a_real_loader_and_its_logs_give_the_same_rows() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    write_shards(&sandbox, "m");
    let ran = sandbox.run("load m --ranks 2 --log-dir logs --format json").exits(0);
    let (rows, answer) = (ran.rows(), &ran.json()["load"]);
    assert_eq!(loaders(&rows), VLLM.into_iter().sorted().collect_vec());
    assert!(VLLM[..5].iter().any(|it| answer["advised_loader"] == *it), "{answer}");
    assert!(answer["flags"].as_str().unwrap().starts_with("--tensor-parallel-size 2 --"));

    let times = |rows: Vec<Json>| {
        let each =
            rows.iter().map(|it| format!("{} {} {}", it["loader"], it["seconds"], it["bytes"]));
        each.sorted().collect_vec()
    };
    for format in ["summary", "table"] {
        let shown = sandbox.run(&format!("report logs --format {format}")).exits(0).stdout;
        assert!(shown.contains("runai") && !shown.contains("best"), "{shown}");
    }
    sandbox.run("compare logs logs --fail-below 0.5").exits(0);
    sandbox.write("saved.json", &ran.stdout);
    for source in ["logs", "saved.json"] {
        let again = sandbox.run(&format!("report {source} --format json")).exits(0);
        assert_eq!(times(again.rows()), times(rows.clone()));
    }
}

#[test]
fn the_model_is_only_opened_to_be_read() {
    need!(works("strace -o /dev/null true"), "strace");
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    write_shards(&sandbox, "m");
    let trace = "strace -ff -y -e /^open -o trace \"$AIOBENCH\" load m --rounds 1 >/dev/null";
    let opens =
        sandbox.shell(&format!("{trace} && grep -h 'safetensors>$' trace.*")).exits(0).stdout;
    assert!(
        opens.lines().count() > 20 && opens.lines().all(|it| it.contains("O_RDONLY")),
        "{opens}"
    );
    sandbox.run("load m -o m/model-00001-of-00003.safetensors").refuses("overwrite", "another");
}

#[test]
fn a_config_or_a_model_before_a_dir_is_read_from_scratch_files_there() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk(), "a build folder on a disk");
    sandbox.write("config.json", models::config().to_string());
    sandbox.shell("mkdir nvme").exits(0);
    sandbox.run("load config.json").refuses("only its config.json", "give a DIR");
    let tensors = 2 * (2 * 2000 * 512 + 4 * (512 * (1536 + 768) + 2 * 512) + 512);
    for (model, least) in [("config.json", tensors), ("m", write_shards(&sandbox, "m"))] {
        let (ran, _, written) = sandbox.run_counted(&format!("load {model} nvme --format json"));
        let rows = ran.exits(0).rows();
        let bytes = rows[0]["bytes"].as_u64().unwrap();
        assert!((least..least + 8192).contains(&bytes) && written >= bytes, "{bytes} {written}");
        assert!(rows.len() == 6 && sandbox.list("nvme").is_empty());
    }
}

#[test]
fn a_model_that_a_server_has_mapped_counts_only_for_direct_loaders() {
    let sandbox = Sandbox::ignoring_other_io();
    need!(sandbox.is_on_a_disk() && works("python3 -V"), "Python, and a build folder on a disk");
    sandbox.write("m.safetensors", models::safetensors(&[("w", 2000, 2000)]));
    let server = "import mmap, os, sys; file = open('m.safetensors'); \
                  pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ); pages.read(); \
                  sys.exit(os.system(sys.argv[1]) >> 8)";
    let load = "$AIOBENCH load m.safetensors --loader safetensors,runai --rounds 1 --format json";
    let json = sandbox.shell(&format!("python3 -c \"{server}\" '{load}'")).exits(0).json();
    let mapped = json["rows"].as_array().unwrap().iter().find(|it| it["loader"] == "safetensors");
    assert!(codes(&mapped.unwrap()["warnings"]).contains(&"not-device"));
    assert_eq!(json["load"]["advised_loader"], "runai");
}

#[test]
fn a_read_only_mount_is_measured_and_one_without_direct_io_loses_those_loaders() {
    need!(can_mount(), MOUNTING);
    let sandbox = Sandbox::ignoring_other_io();
    let mount = Mount::ext4(&sandbox, 4096);
    write_shards(&sandbox, "m");
    sandbox.shell("mount -o remount,ro m").exits(0);
    assert_eq!(sandbox.run("load m --rounds 1 --format json").exits(0).rows().len(), 6);
    drop(mount);
    let _mount = Mount::new(&sandbox, "-t ramfs none");
    write_shards(&sandbox, "m");
    let ran = sandbox.run("load m --rounds 1 --format json").exits(1).says("runai is left out");
    assert_eq!(loaders(&ran.rows()), ["eager", "fastsafetensors", "prefetch", "safetensors"]);
    assert!(ran.json()["load"]["flags"].is_null());
}
