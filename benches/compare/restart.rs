//! How fast lapsed saves and loads its restart file.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::data::Data;
use crate::load::Load;
use crate::report::{Heading, Row, Target, median};
use crate::server::Setup;
use crate::traffic::{Keys, Traffic};
use crate::{Bench, LAPSED};

const HEADING: Heading = Heading {
    title: "Warm restart",
    caption: "Megabytes of keys and values a second, for 400,000 values of 1 KiB. Saving is from \
              SIGTERM to exit. Loading is from start to first reply, with the file in the page \
              cache. Beside them is a plain write and sync of as many bytes.",
    figure: "MB/s",
    details: &["seconds", "disk MB/s"],
};

const SETUP: Setup = Setup { data: Data::sized(20, 1024), items: 400_000, ..Setup::USUAL };

pub fn run(bench: &mut Bench) -> Result<()> {
    let megabytes = f64::from(SETUP.items) * SETUP.data.item_bytes() as f64 / 1e6;
    let mut measured = None;
    for (step, name) in ["restart/save", "restart/load"].into_iter().enumerate() {
        bench.row(&HEADING, name, |bench| {
            let seconds = match measured {
                Some(seconds) => seconds,
                None => *measured.insert(measure(bench)?),
            };
            let details =
                vec![format!("{:.2}", seconds[step]), format!("{:.0}", megabytes / seconds[2])];
            Ok(Row::new(name, megabytes / seconds[step], Target::AtLeast(500.0), details))
        })?;
    }
    Ok(())
}

/// The median seconds to save, to load, and to write as much plainly.
fn measure(bench: &Bench) -> Result<[f64; 3]> {
    let directory = TempDir::new()?;
    let file = directory.path().join("restart");
    let flags = ["-e", file.to_str().context("TMPDIR is not UTF-8")?];
    let program = &bench.programs[LAPSED];
    let mut server = program.start_filled(&SETUP, &flags)?;
    let mut rounds = Vec::new();
    for _ in 0..bench.rounds {
        let start = Instant::now();
        server.stop()?;
        let save = start.elapsed();

        let start = Instant::now();
        server = program.start(SETUP.megabytes, SETUP.transport, &flags)?;
        server.stats()?;
        let load = start.elapsed();

        rounds.push([save.as_secs_f64(), load.as_secs_f64(), plain_write(directory.path())?]);
    }
    let every_item = Traffic::multiget(Keys::From(0));
    let tally = Load::connect(&server.endpoint, SETUP.data, every_item, 0)?.run(SETUP.items)?;
    ensure!(tally.misses == 0, "{} items did not survive", tally.misses);
    Ok([0, 1, 2].map(|step| median(rounds.iter().map(|round| round[step]))))
}

fn plain_write(directory: &Path) -> Result<f64> {
    let path = directory.join("plain");
    let thousand_items = vec![b'x'; 1000 * SETUP.data.item_bytes()];
    let start = Instant::now();
    let mut file = File::create(&path)?;
    for _ in 0..SETUP.items / 1000 {
        file.write_all(&thousand_items)?;
    }
    file.sync_all()?;
    let seconds = start.elapsed().as_secs_f64();
    fs::remove_file(path)?;
    Ok(seconds)
}
