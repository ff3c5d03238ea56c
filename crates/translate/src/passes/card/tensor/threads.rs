//! Builds values that have one word for each of a warp's 32 threads. In a wave64, lanes `t` and `t + 32` are equal.

use crate::ir::{Builder, Op, Value, Width};

pub const THREADS: usize = 32;

/// A value, and the thread that holds a word of it.
pub type Place = (usize, usize);

pub fn per_thread(b: &Builder, number: impl Fn(usize) -> usize) -> Value {
    b.per_lane(|lane| number(lane as usize % THREADS) as u32)
}

/// Unlike [`Builder::lanes_where`], it belongs to no block.
fn lanes_where(b: &Builder, holds: impl Fn(usize) -> bool) -> Value {
    b.make(Op::LaneConstant((0..b.wave_size as usize).map(|lane| holds(lane).into()).collect()), Width::Bool, &[])
}

/// What each thread holds of `values`: one word of each, and in a wave64 then the second.
pub fn split(b: &Builder, values: &[Value]) -> Vec<Value> {
    if b.wave_size as usize == THREADS {
        return values.to_vec();
    }
    let half = |value, first| b.permute(value, per_thread(b, |thread| first + thread));
    values.iter().flat_map(|&value| [half(value, 0), half(value, THREADS)]).collect()
}

/// Where [`split`] puts that lane of that value.
pub fn place(b: &Builder, value: usize, lane: usize) -> Place {
    (value * b.wave_size as usize / THREADS + lane / THREADS, lane % THREADS)
}

/// The inverse of [`split`].
pub fn join(b: &Builder, words: &[Value]) -> Vec<Value> {
    if b.wave_size as usize == THREADS {
        return words.to_vec();
    }
    let is_lower = lanes_where(b, |lane| lane < THREADS);
    words.chunks(2).map(|halves| b.select(is_lower, halves[0], halves[1])).collect()
}

/// Each thread takes its own entry of `choices`, by a tree of selects that like choices share.
pub fn choose(b: &Builder, choices: &[Value]) -> Value {
    if choices.iter().all(|&choice| choice == choices[0]) {
        return choices[0];
    }
    let bit = choices.len() / 2;
    let (lower, upper) = choices.split_at(bit);
    b.select(lanes_where(b, |lane| lane & bit != 0), choose(b, upper), choose(b, lower))
}

/// `count` values, of which each thread gets the word of `words` that `source` names. That must only exchange bits of
/// the value's and the thread's numbers.
///
/// A shuffle takes one word from each thread. So threads that want different words of one thread take turns.
pub fn exchange(b: &Builder, words: &[Value], count: usize, source: impl Fn(Place) -> Place) -> Vec<Value> {
    let powers = |limit: usize| (0..limit.ilog2()).map(|bit| 1 << bit);
    let origin = source((0, 0));
    let rivals = powers(THREADS).filter(|&thread| source((0, thread)).1 == origin.1);
    let alternatives = powers(count).filter(|&value| source((value, 0)).1 != origin.1);
    let turns: Vec<_> = rivals.zip(alternatives).collect();
    let delay = |thread: usize| turns.iter().filter(|turn| thread & turn.0 != 0).map(|turn| turn.1).sum::<usize>();

    let shuffle = |round: usize| {
        let wanted = |thread: usize| source((round ^ delay(thread), thread));
        let sent = |sender: usize| {
            let mut requests = (0..THREADS).map(wanted).filter(|place| place.1 == sender);
            words[requests.next().expect("each thread sends a word in each round").0]
        };
        b.permute(choose(b, &(0..THREADS).map(sent).collect::<Vec<_>>()), per_thread(b, |thread| wanted(thread).1))
    };
    let rounds: Vec<_> = (0..count).map(shuffle).collect();
    let received = |value: usize| (0..THREADS).map(|thread| rounds[value ^ delay(thread)]).collect::<Vec<_>>();
    (0..count).map(|value| choose(b, &received(value))).collect()
}
