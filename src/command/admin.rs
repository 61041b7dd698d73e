//! Commands that change how the server runs.

use super::{Cache, Call, Flow, Outcome, Question};
use crate::config::{Limits, LimitsError, MIB};
use crate::pages::Pages;
use crate::protocol::{Admin, Failure};

/// memcached goes no lower while it runs.
const LEAST_MEGABYTES: u32 = 8;

impl Cache {
    pub(super) fn administer(&mut self, call: &mut Call<'_>, admin: Admin) -> Outcome {
        match admin {
            Admin::Shutdown if self.config.shutdown_enabled => return Ok(Flow::ShutDown),
            Admin::Shutdown => return Err(Failure::ShutdownDisabled),
            Admin::ReloadCertificates => return Ok(Flow::Ask(Question::ReloadCertificates)),
            Admin::MemoryLimit(megabytes) => self.set_memory_limit(megabytes)?,
            Admin::Verbosity(level) => {
                self.config.process.verbosity = level.min(2);
                log::set_max_level(self.config.process.log_level());
            }
        }
        call.done()
    }

    fn set_memory_limit(&mut self, megabytes: u32) -> Outcome<()> {
        if megabytes < LEAST_MEGABYTES {
            return Err(Failure::LimitTooSmall);
        }
        let limits =
            Limits { memory_bytes: (megabytes as usize).saturating_mul(MIB), ..self.config.limits };
        limits.validate().map_err(|error| match error {
            LimitsError::MemoryOutOfRange => Failure::LimitOutOfRange,
            _ => Failure::LimitConflicts,
        })?;
        let old = self.config.limits;
        if limits.memory_bytes == old.memory_bytes {
            return Ok(());
        }
        // A map that fails later would end the process. The new record of departures comes first.
        let growth = limits.mapped_bytes().saturating_sub(old.mapped_bytes());
        Pages::try_new(growth + limits.memory_bytes / 100)
            .map_err(|_| Failure::LimitUnavailable)?;
        log::info!("the memory limit is now {megabytes} MB");
        self.config.limits = limits;
        self.store.set_memory_limit(limits.memory_bytes);
        Ok(())
    }
}
