//! Stopping one process and starting the next.

use std::time::Duration;

use lapsed::{Config, Limits, MIB, Signal, UnixTime};

use super::{Process, World};
use crate::failure::{Checked, Rule};
use crate::model::{DAY, YEAR};
use crate::oracle::{File, Succession};
use crate::situation::Situation;

const MOST_TURNS_TO_STOP: usize = 100;

impl World<'_> {
    pub(super) fn restart(&mut self) -> Checked {
        let file = self.dice.weighted(&[(7, File::Whole), (2, File::Cut), (1, File::None)]);
        let mut bytes = if file == File::None { Vec::new() } else { self.stop()? };
        if file == File::Cut {
            bytes.truncate(self.dice.size(0..=bytes.len() - 1));
        }
        for mut connection in self.connections.drain(..) {
            connection.end_lost(&mut self.oracle)?;
        }

        let saved = self.now();
        let most = self.dice.pick(&[1000, 100_000, DAY, YEAR]);
        let down_millis = self.dice.scale(most as u64) as i64 - 1;
        self.advance(down_millis);
        if self.dice.percent(40) {
            let wall = self.stepped_wall();
            self.process.clock.set_wall(UnixTime(wall));
        }
        let reboots = self.dice.percent(40);
        let clock = &self.process.clock;
        let clock = if reboots { clock.next_boot() } else { clock.next_process() };
        let start_millis = self.dice.pick(&[0, 1, 1500]);
        clock.advance(Duration::from_millis(start_millis));

        let config = Config {
            limits: self.other_limits(),
            hash_seed: self.dice.any(),
            ..self.oracle.config.clone()
        };
        self.process = Process::start(self.scenario, &config, clock);
        let loaded = self.now();
        let downtime = match reboots || !self.scenario.names_boots {
            true if loaded.wall < saved.wall => loaded.wall - saved.wall,
            // Two readings of the wall clock may hide a millisecond, and late is worse than early.
            true => loaded.wall - saved.wall + 1,
            false => down_millis + start_millis as i64,
        };
        self.journal.say(|| {
            format!("  file: {file:?}; downtime: {downtime} ms; now {loaded}; {:?}", config.limits)
        });
        if file != File::None {
            let result = self.process.server.load(&bytes[..]);
            result.map_err(|error| Rule::Restart.broken(format!("{file:?} file: {error}")))?;
        }
        let succession =
            Succession { saved_at: saved.uptime, downtime, loaded_at: loaded.uptime, file };
        self.oracle.restart(config, &succession, loaded);

        let situations = &mut self.journal.situations;
        situations.note(match file {
            File::Whole => Situation::WarmRestart,
            File::Cut => Situation::CutFile,
            File::None => Situation::Crash,
        });
        situations.note_if(file == File::Whole && reboots, Situation::Reboot);
        situations.note_if(file == File::Whole && downtime < 0, Situation::NegativeDowntime);
        self.audit()
    }

    /// Signals the server to stop, and returns the file that it saves.
    fn stop(&mut self) -> Checked<Vec<u8>> {
        self.process.net.signal(Signal::Stop);
        // A busy server may first finish what its last wait reported.
        for _ in 0..MOST_TURNS_TO_STOP {
            if !self.process.is_stopping {
                self.turn()?;
            }
        }
        Rule::Restart.require(self.process.is_stopping, || "the signal was ignored".into())?;
        let mut bytes = Vec::new();
        let result = self.process.server.save(&mut bytes);
        result.map_err(|error| Rule::Restart.broken(format!("the save failed: {error}")))?;
        self.journal.absorb(0, &bytes);
        Ok(bytes)
    }

    /// Often the limits in force, and otherwise the same with another `-m`.
    pub(super) fn other_limits(&mut self) -> Limits {
        let limits = self.oracle.config.limits;
        let megabytes = limits.memory_bytes / MIB;
        let megabytes = self.dice.pick(&[
            megabytes,
            megabytes,
            megabytes - 1,
            megabytes + 1,
            megabytes * 2 / 3,
        ]);
        let other = Limits { memory_bytes: megabytes * MIB, ..limits };
        if other.validate().is_ok() { other } else { limits }
    }
}
