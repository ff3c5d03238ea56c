//! The faults and the rejected code that `anygpu run` judges a run by.

use std::fmt::Display;
use std::sync::Arc;

use anygpu_check::suppresses;
use anygpu_session::report::{Failure, Reporter};
use parking_lot::Mutex;

use crate::Error;

pub struct Failures {
    suppress: Vec<String>,
    reporter: Arc<Reporter>,
    /// Each with the code that tells the program of it, until a call has returned that.
    all: Mutex<Vec<(Failure, Option<Error>)>>,
}

impl Failures {
    pub(crate) fn new(suppress: Vec<String>, reporter: Arc<Reporter>) -> Self {
        Self { suppress, reporter, all: Mutex::default() }
    }

    /// A failure that the current call returns. `subject` is the kernel's symbol or the file, for `--suppress`.
    pub(crate) fn add_returned(&self, subject: &str, cause: impl Display) {
        self.add(subject, cause, None);
    }

    /// A fault in a stream, which the program knows of only if a later call gives it `code`.
    pub(crate) fn add_pending(&self, subject: &str, cause: impl Display, code: Error) {
        self.add(subject, cause, Some(code));
    }

    fn add(&self, subject: &str, cause: impl Display, awaited: Option<Error>) {
        let message = cause.to_string();
        let cause = message.lines().next().unwrap_or_default().to_owned();
        let failure = Failure { cause, reported: awaited.is_none() };
        let mut all = self.all.lock();
        if !suppresses(&self.suppress, subject) && !all.iter().any(|(known, _)| *known == failure) {
            self.reporter.failure(all.len(), &failure);
            all.push((failure, awaited));
        }
    }

    /// Notes that the program has been given this code.
    pub fn told(&self, code: Error) {
        for (number, (failure, awaited)) in self.all.lock().iter_mut().enumerate() {
            if awaited.take_if(|awaited| *awaited == code).is_some() {
                failure.reported = true;
                self.reporter.failure(number, failure);
            }
        }
    }
}
