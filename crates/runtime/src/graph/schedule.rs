//! Which stream runs each step of an executable, so that steps that no edge orders may wait for each other.
//!
//! A *strand* is one stream's share of the steps: the first is the launch's own stream. A step goes on a strand
//! whose steps are all among its ancestors, so sharing a strand adds no order to the graph's until the strands run out.

use super::plan::Step;
use crate::{Operation, Soname};

/// AMD's runtime has four. Each may cost a thread.
const STRANDS: usize = 16;
/// From so many nodes on, AMD's 7.2 may schedule a graph as 6.4 does.
const SMALL_GRAPH: usize = 16;

/// For each strand, the last of its steps that comes before some point. Steps are numbered from 1 here.
type Clock = [u32; STRANDS];

pub(crate) struct Schedule {
    pub strands: usize,
    /// One for each step.
    pub places: Vec<Place>,
}

#[derive(Clone, Default)]
pub(crate) struct Place {
    pub strand: usize,
    /// The positions of the steps on other strands that it must wait for.
    pub waits: Vec<usize>,
    pub is_awaited: bool,
    /// Whether AMD's runtime may start it before the earlier work of the launch's stream has ended.
    pub may_start_early: bool,
}

struct Scheduler<'a> {
    steps: &'a [Step],
    places: Vec<Place>,
    /// What is done when each step is.
    done: Vec<Clock>,
    /// What is done when each strand's last step is.
    tails: [Clock; STRANDS],
    /// How many steps found no strand free.
    crowded: usize,
}

fn join(a: Clock, b: Clock) -> Clock {
    std::array::from_fn(|strand| a[strand].max(b[strand]))
}

impl Schedule {
    /// Gives nothing if one stream serves.
    pub(super) fn of(steps: &[Step], soname: Soname) -> Option<Self> {
        let is_chain = steps.iter().skip(1).all(|step| step.dependencies.first() == Some(&1));
        if is_chain {
            return None;
        }
        let mut scheduler = Scheduler {
            steps,
            places: vec![Place::default(); steps.len()],
            done: vec![Clock::default(); steps.len()],
            tails: Default::default(),
            crowded: 0,
        };
        let end = scheduler.place_graph(0..steps.len(), Clock::default());
        let strands = end.iter().take_while(|&&last| last > 0).count();
        if soname >= Soname::V7 && steps.len() < SMALL_GRAPH {
            let is_outermost = |(step, _): &(&Step, _)| step.inner_steps == 0;
            for (step, place) in steps.iter().zip(&mut scheduler.places).take_while(is_outermost) {
                let moves_data =
                    matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_));
                place.may_start_early = moves_data && step.dependencies.is_empty() && place.strand != 0;
            }
        }
        (strands > 1).then_some(Self { strands, places: scheduler.places })
    }
}

impl Scheduler<'_> {
    /// Places a graph that starts after `start`, and says what is done when it is.
    fn place_graph(&mut self, positions: std::ops::Range<usize>, start: Clock) -> Clock {
        let mut end = start;
        let mut position = positions.start;
        while position < positions.end {
            let step = &self.steps[position];
            let ready = step.dependencies.iter().map(|distance| self.done[position - distance]).fold(start, join);
            let next = position + 1 + step.inner_steps;
            self.done[position] = match step.operation {
                Operation::Empty => ready,
                Operation::Child(_) => self.place_graph(position + 1..next, ready),
                _ => self.place_step(position, ready),
            };
            end = join(end, self.done[position]);
            position = next;
        }
        end
    }

    fn place_step(&mut self, position: usize, ready: Clock) -> Clock {
        let free = (0..STRANDS).filter(|&strand| self.tails[strand][strand] == ready[strand]);
        // The strand of its latest ancestor, or else the first unused one.
        let strand = free.rev().max_by_key(|&strand| ready[strand]).unwrap_or_else(|| {
            self.crowded += 1;
            (self.crowded - 1) % STRANDS
        });
        let tail = &mut self.tails[strand];
        let missing = ready.iter().zip(&*tail).filter(|(needed, known)| needed > known);
        let waits: Vec<_> = missing.map(|(&needed, _)| needed as usize - 1).collect();
        for &awaited in &waits {
            self.places[awaited].is_awaited = true;
        }
        self.places[position] = Place { strand, waits, ..Place::default() };
        *tail = join(*tail, ready);
        tail[strand] = position as u32 + 1;
        *tail
    }
}
