//! Jobs: calls that outlive their connection, and the program that made them.

use std::time::Duration;

use wexec_wire::{JobQuery, Limits, ToController};

use crate::{Call, Error, Host, Report, Secrets, exchange};

impl Call {
    /// Makes the call start a job, which may run for `timeout`. The call's report comes at once,
    /// with the job's id as `ansible_job_id`; [`Host::job`] gives the module's result.
    pub fn as_job(mut self, timeout: Duration) -> Call {
        self.is_job = true;
        self.timeout(timeout)
    }
}

impl Host {
    /// Asks about a job that was started as this route's user. The result's `finished` says
    /// whether the rest is the module's. Asking again is safe, whatever the error.
    pub async fn job(&self, id: &str, query: JobQuery, limits: &Limits) -> Result<Report, Error> {
        let connection = self.link.open(&self.client, &mut drop).await?.connection;
        let open = connection.open_job_query(id, query, limits);
        let answer = open.map_err(Error::Unreachable)?.next().await;
        let report = match answer.map_err(Error::Unreachable)? {
            ToController::Done { done, .. } => exchange::report(id, &Secrets::default(), done),
            _ => Err("answered out of turn".to_owned()),
        };
        report.map_err(|what| Error::Unreachable(connection.breach(&what)))
    }
}
