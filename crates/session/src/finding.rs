//! A bug that the checker found, as people and programs read it.

use std::collections::BTreeMap;
use std::fmt;

use anygpu_device::printable;
use serde::{Deserialize, Serialize};

use crate::Check;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    NullPointer,
    UseAfterFree,
    Unreachable,
    HostDereference,
    Uninitialised,
    Race,
    Unordered,
    HostRace,
    EarlyStart,
    MissingWait,
    LostAtomic,
    MisalignedAtomic,
    DivergentBarrier,
    InactiveLane,
    BadCopy,
    BadFree,
    LeftOutOfCapture,
    Leak,
}

impl Kind {
    /// The check that looks for it.
    pub fn check(self) -> Check {
        match self {
            Self::OutOfBounds | Self::NullPointer | Self::UseAfterFree => Check::Bounds,
            Self::Unreachable => Check::Reach,
            Self::HostDereference => Check::Host,
            Self::Uninitialised => Check::Uninitialised,
            Self::Race => Check::Races,
            Self::Unordered | Self::HostRace | Self::EarlyStart => Check::Order,
            Self::MissingWait => Check::Waits,
            Self::LostAtomic | Self::MisalignedAtomic => Check::Atomics,
            Self::DivergentBarrier => Check::Barriers,
            Self::InactiveLane => Check::Shuffles,
            Self::BadCopy | Self::BadFree | Self::LeftOutOfCapture => Check::Calls,
            Self::Leak => Check::Leaks,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Everything but the count describes its first occurrence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// A warning does not fail the run.
    pub warning: bool,
    pub count: u64,
    pub message: String,
    pub kernel: Option<String>,
    pub block: Option<[u32; 3]>,
    pub thread: Option<[u32; 3]>,
    /// Where it happened, then any places that explain it.
    pub stacks: Vec<Stack>,
    /// What would put it right.
    pub hint: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    /// Such as `at` or `freed by`.
    pub role: String,
    /// The innermost first.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Without a line: the offset, and the instruction or the library.
    pub place: Option<String>,
}

/// What occurrences that count as one have in common: the kind, the kernel and the places.
pub type Origin = (Kind, Option<String>, Vec<Vec<Frame>>);

impl Finding {
    pub fn new(kind: Kind, message: String, stacks: Vec<Stack>) -> Self {
        Self { kind, warning: false, count: 0, message, kernel: None, block: None, thread: None, stacks, hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// The two sides of a race may come in either order.
    pub fn site(&self) -> Origin {
        let has_two_sides = matches!(self.kind, Kind::Race | Kind::Unordered | Kind::EarlyStart);
        let sides = self.stacks.iter().take(if has_two_sides { 2 } else { 1 });
        let mut places: Vec<_> = sides.map(|stack| stack.frames.clone()).collect();
        places.sort();
        (self.kind, self.kernel.clone(), places)
    }

    /// The kind and the place, in one line.
    pub fn headline(&self) -> String {
        let frame = self.stacks.first().and_then(Stack::main_frame);
        let place = frame.map(|frame| format!(" at {frame}")).unwrap_or_default();
        let kernel = self.kernel.as_ref().filter(|&kernel| frame.and_then(|f| f.function.as_ref()) != Some(kernel));
        let kernel = kernel.map(|kernel| format!(", kernel {}", printable(kernel))).unwrap_or_default();
        format!("{}{place}{kernel}", self.kind)
    }
}

/// One finding for each site, with the count of them all.
pub fn merged(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    let mut places = BTreeMap::new();
    for finding in findings {
        let place = *places.entry(finding.site()).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(earlier) => earlier.count += finding.count,
            None => merged.push(finding),
        }
    }
    merged
}

impl Stack {
    /// A place that is reached through a library is known by its caller.
    pub fn main_frame(&self) -> Option<&Frame> {
        let outside_libraries = || self.frames.iter().filter(|frame| !frame.is_in_library());
        outside_libraries().find(|frame| frame.line.is_some()).or(outside_libraries().next()).or(self.frames.first())
    }
}

impl Frame {
    /// Whether it is in a header or an installed Python package.
    pub fn is_in_library(&self) -> bool {
        let folders = ["/include/", "/site-packages/", "/dist-packages/"];
        self.file.as_ref().is_some_and(|file| folders.iter().any(|folder| file.contains(folder)))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}", printable(file))?,
            _ => write!(f, "{}", printable(self.place.as_deref().unwrap_or("?")))?,
        }
        self.function.iter().try_for_each(|function| write!(f, " in {}", printable(function)))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.warning { "warning" } else { "error" };
        write!(f, "{severity}: {}: {}", self.kind, printable(&self.message))?;
        if let Some(kernel) = &self.kernel {
            write!(f, "\n  kernel {}", printable(kernel))?;
        }
        for (name, [x, y, z]) in
            [("block", self.block), ("thread", self.thread)].map(|(name, id)| Some((name, id?))).into_iter().flatten()
        {
            write!(f, ", {name} ({x}, {y}, {z})")?;
        }
        for stack in &self.stacks {
            write!(f, "\n  {}", printable(&stack.role))?;
            stack.frames.iter().try_for_each(|frame| write!(f, "\n    {frame}"))?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {}", printable(hint)))
    }
}
