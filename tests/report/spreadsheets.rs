//! CSV for spreadsheets.

use crate::analysis::words;
use crate::scene::Scene;

#[test]
fn each_dialect_has_plain_numbers_and_no_formula() {
    let scene = Scene::new();
    scene.ours(1, 1, 0.0000005, "label.a;=b = =1+1\nlabel.version = 1.10");
    for (flags, delimiter, speed) in [
        ("--bom", b',', "0.0000005"),
        ("--delimiter tab", b'\t', "0.0000005"),
        ("--decimal-comma", b';', "0,0000005"),
        ("--decimal-comma --delimiter ,", b',', "0,0000005"),
    ] {
        let text = scene.report(&words(&format!(". --format csv {flags}"))).out;
        assert_eq!(text.starts_with('\u{feff}'), flags == "--bom");
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.as_bytes());
        let (header, row) =
            (reader.headers().unwrap().clone(), reader.records().next().unwrap().unwrap());
        let cell = |name| &row[header.iter().position(|heading| heading == name).expect(&text)];
        assert_eq!((cell("read_speed"), cell("label_version")), (speed, "1.10"));
        assert!(text.contains("'=") && !text.contains(";=") && !text.contains(",="), "{text}");
    }
}

#[test]
fn thousands_of_rows_come_out_once_each_and_in_order() {
    let scene = Scene::new();
    for depth in 1..=4200 {
        scene.deepspeed(&format!("read_t1_d{depth}.txt"), &depth.to_string());
    }
    let text = scene.report(&words(". --format csv")).out;
    let depths =
        text.lines().skip(1).map(|line| line.split(',').nth(5).unwrap().parse::<u32>().unwrap());
    assert!(depths.eq(1..=4200));
}
