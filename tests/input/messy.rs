//! A file that was re-encoded, decorated or renamed gives the clean result, or says why not.

use serde_json::json;

use crate::common::codes;
use crate::samples::*;

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn encodings_and_terminal_noise_change_nothing() {
    for text in ALL {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let (first, second) = text.as_bytes().split_at(100);
        let clean = rows(text);
        for (form, bytes) in [
            ("BOM and CRLF", windows.clone().into_bytes()),
            ("UTF-16LE", utf16(&windows, u16::to_le_bytes)),
            ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
            ("CR", text.replace('\n', "\r").into()),
            ("colour", prefixed("\x1b[1;32m", &text.replace('\n', "\x1b[0m\n")).into()),
            ("progress bar", format!(" 10%|#  |\r100%|###|\r{text}").into()),
            // A space after a label's value would be a part of it.
            ("indented", prefixed("  ", &text.replace('\n', " \n\n").replace("b7 ", "b7")).into()),
            ("Latin-1", [b"caf\xe9\n", text.as_bytes()].concat()),
            ("gzip in two parts", [gzip(first), gzip(second)].concat()),
            ("gzip of UTF-16", gzip(&utf16(&windows, u16::to_le_bytes))),
        ] {
            assert_eq!(rows(bytes), clean, "{form}");
        }
    }
}

#[test]
fn launchers_prefixes_change_nothing() {
    for text in ALL {
        let clean = rows(text);
        for prefix in [
            " 0: ",
            "[1,0]<stdout>:",
            "[prterun-node1-77@1,0]<stdout>: ",
            "Sat Jan 31 09:30:00 2026[1,0]<stdout>:",
            "[3] ",
            "node-1.example: ",
            "node1: 0: ",
            "[pod/bench-0/main] 2026-01-31T09:30:00.123456789Z ",
            "bench-1  | ",
            "Jan 31 09:30:00 ",
        ] {
            assert_eq!(rows(prefixed(prefix, text)), clean, "{prefix}");
        }
    }
}

#[test]
fn every_name_that_deepspeed_has_written_is_understood() {
    for (name, threads, procs, labels) in [
        ("read_block_overlap_t4_p2_d32_bs1M.txt", 4, 2, json!({})),
        ("write_400MB_block_overlap_t4_p2_d32_bs1M.txt", 2, 4, json!({})),
        ("read_gds_block_overlap_t4_p2_d32_bs1M.txt", 4, 2, json!({"gds": ""})),
        ("read_cpu__overlap_t4_p2_d32_bs1M.txt", 4, 2, json!({"cpu": ""})),
        ("a/b/read_block_overlap_ftd3_d32_bs1M_p2_test.txt", 2, 3, json!({"test": ""})),
        ("READ_GPU_BLOCK_OVERLAP_T4_P2_D32_BS1M.TXT.GZ", 4, 2, json!({"gpu": ""})),
    ] {
        let way = if name.starts_with("write") { "Write" } else { "Read" };
        let expected = json!({
            "threads": threads, "procs": procs, "labels": labels, "queue_depth": 32,
            "block_size": 1 << 20, "mode": "overlap", "warnings": [], "error": null,
        });
        assert_has(&rows_named(name, format!("E2E {way} Speed = 2 GB/sec\n"))[0], expected);
    }
}

#[test]
fn our_log_under_deepspeeds_name_has_no_warning() {
    let text = OURS.replace("= auto", "= libaio").replace("uring", "libaio");
    let text = text.replace("huge", "normal").replace("fallback =", "note =");
    let row = &rows_named("read_block_overlap_ftd2_d32_bs1M_p4.txt", &text)[0];
    assert_has(row, json!({"threads": 4, "procs": 1, "engine": "libaio", "warnings": []}));
    let row = &rows_named("read_block_overlap_ftd3_d32_bs1M_p4.txt", &text)[0];
    assert_eq!(codes(&row["warnings"]), ["name-mismatch"]);
}

#[test]
fn other_units_are_never_misread() {
    for speed in ["6400 MB/sec", "6,25 GB/sec", "6.25 Gb/sec", "1 006.25 GB/sec", "0 GB/sec"] {
        assert_failed(&rows(DEEPSPEED.replace("6.25 GB/sec", speed))[0], speed);
    }
    let row = &rows(DEEPSPEED.replace("0.125 sec", "125 msec"))[0];
    assert_has(row, json!({"read_speed": 6.25, "read_e2e_latency": null}));
    assert_eq!(codes(&row["warnings"]), ["unreadable-figure"]);
}

#[test]
fn what_cannot_be_read_is_a_failed_row_with_its_cause() {
    let packed = gzip(OURS.as_bytes());
    for (bytes, cause) in [
        (packed[..packed.len() - 4].to_vec(), "gzip data is cut off"),
        (gzip(&[b'\n'; 1 << 20]).repeat(65), "more than 64M"),
        (("x".repeat(2 << 20) + "\n" + DEEPSPEED).into(), "a line of more than 1M"),
        ("E2E Read Speed = 1 GB/sec\n".repeat(10_001).into(), "more than 10000 runs"),
        (OURS.replace("passes", "\0\0\0\0").into(), "zero bytes"),
        (OURS[200..].into(), "lacks its first line"),
        ("we hope for E2E Read Speed = 9 GB/sec\n".into(), "prefix that is not known"),
    ] {
        let [row] = rows_named(NAME, bytes).try_into().unwrap();
        assert_failed(&row, cause);
    }
}
