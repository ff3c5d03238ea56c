//! One device, as the doctor sees it.

use anygpu_device::visibility::Visible;

use crate::report::Verdict;
use crate::survey::{Package, Survey};
use crate::verdict::Judgement;

/// A visible device, with each package's judgement.
pub struct Case<'a> {
    pub seen: &'a Visible,
    pub ordinal: usize,
    pub judgements: Vec<Judgement>,
}

impl Case<'_> {
    /// The deciding package that fares worst.
    pub fn worst<'a>(&'a self, survey: &'a Survey) -> Option<(&'a Package, &'a Judgement)> {
        let deciding = survey.packages.iter().zip(&self.judgements).filter(|(package, _)| package.decides);
        deciding.rev().max_by_key(|(_, judgement)| judgement.summary.verdict)
    }

    pub fn fails(&self, survey: &Survey) -> bool {
        self.worst(survey).is_some_and(|(_, judgement)| judgement.summary.verdict == Verdict::DoesNotRun)
    }
}
