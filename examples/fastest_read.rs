//! Prints the fastest valid read in some logs: `cargo run --example fastest_read -- aiobench-logs`

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let rows = aiobench::read_logs(std::env::args_os().skip(1))?;
    let valid = rows.iter().filter(|row| row.is_valid());
    let reads = valid.filter_map(|row| Some((row.read_speed()?, row.file()?)));
    let (speed, file) = reads.max_by(|a, b| a.0.total_cmp(&b.0)).ok_or("found no valid read")?;
    println!("{speed} GiB/s in {}", file.display());
    Ok(())
}
