//! Random edits of a graph, good and bad, against a set of nodes and a set of edges.

use std::collections::{BTreeMap, BTreeSet};

use anygpu_runtime::{Error, Graph, Handle, HostFunction, Node, Operation, Runtime, Soname};
use fastrand::Rng;
use parking_lot::Mutex;

/// The labels of the host nodes, as they run.
static RAN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

extern "C" fn note(label: usize) {
    RAN.lock().push(label);
}

#[derive(Default)]
struct Model {
    labels: BTreeMap<Handle<Node>, usize>,
    edges: BTreeSet<(Handle<Node>, Handle<Node>)>,
}

impl Model {
    fn has_cycle(&self) -> bool {
        let mut edges = self.edges.clone();
        while let Some(&edge) = edges.iter().find(|(from, _)| edges.iter().all(|(_, to)| to != from)) {
            edges.remove(&edge);
        }
        !edges.is_empty()
    }

    /// Launches the graph itself, a clone of it, or a graph that has it as a child.
    fn check_launch(&self, runtime: &Runtime, graph: Handle<Graph>, rng: &mut Rng) {
        let graphs = &runtime.graphs;
        let launched = match rng.u8(..3) {
            0 => graph,
            1 => graphs.clone_graph(graph).unwrap(),
            _ => {
                let parent = graphs.create(runtime.current_device());
                graphs.add_node(parent, &[], Operation::Child(graph)).unwrap();
                parent
            }
        };
        let executable = graphs.instantiate(launched, 0, false, runtime.current_device(), Soname::V7);
        assert_eq!(executable.map(drop), Error::InvalidValue.unless(!self.has_cycle()));
        let (Ok(executable), stream) = (executable, runtime.stream(Handle::NULL).unwrap()) else { return };
        assert_eq!(graphs.update(executable, launched, Soname::V7), Ok(None));
        runtime.launch_graph(executable, &stream).unwrap();
        runtime.synchronize_stream(&stream).unwrap();
        let mut ran = std::mem::take(&mut *RAN.lock());
        let position = |node| ran.iter().position(|&label| label == self.labels[node]);
        assert!(self.edges.iter().all(|(from, to)| position(from) < position(to)));
        ran.sort_unstable();
        assert!(ran.iter().eq(self.labels.values()));
    }
}

#[test]
fn random_edits_agree_with_the_model() {
    crate::for_each_seed(|rng| {
        let runtime = crate::start("mi300x", "1MiB");
        let (graphs, mut model) = (&runtime.graphs, Model::default());
        let graph = graphs.create(runtime.current_device());
        let foreign = graphs.add_node(graphs.create(runtime.current_device()), &[], Operation::Empty).unwrap();
        let mut strangers = vec![Handle::NULL, Handle::from_bits(rng.u64(..)), foreign];
        for label in 0..300 {
            let [a, b] = [(); 2].map(|()| {
                let member = if rng.u8(..8) > 0 { rng.choice(model.labels.keys()) } else { None };
                *member.unwrap_or_else(|| rng.choice(&strangers).unwrap())
            });
            let distinct_members = a != b && model.labels.contains_key(&a) && model.labels.contains_key(&b);
            match rng.u8(..10) {
                0..3 => {
                    let after = &[a, b][..rng.usize(..=2)];
                    let valid = after.iter().all(|node| model.labels.contains_key(node)) && after != [a, a];
                    // A bad dependency would leave a node that the model has no handle of.
                    let after = if valid { after } else { &[] };
                    let node = graphs
                        .add_node(graph, after, Operation::Host(HostFunction { function: note, data: label }))
                        .unwrap();
                    model.labels.insert(node, label);
                    model.edges.extend(after.iter().map(|&from| (from, node)));
                }
                3..5 if a != foreign => {
                    assert_eq!(graphs.destroy_node(a), Error::InvalidValue.unless(model.labels.remove(&a).is_some()));
                    model.edges.retain(|&(from, to)| from != a && to != a);
                    strangers.push(a);
                }
                5..7 => {
                    let expected = Error::InvalidValue.unless(distinct_members && model.edges.insert((a, b)));
                    assert_eq!(graphs.add_edges(graph, &[(a, b)]), expected);
                }
                7..9 => {
                    let edge = rng.choice(&model.edges).copied().filter(|_| rng.bool()).unwrap_or((a, b));
                    assert_eq!(
                        graphs.remove_edges(graph, &[edge]),
                        Error::InvalidValue.unless(model.edges.remove(&edge))
                    );
                }
                _ => model.check_launch(&runtime, graph, rng),
            }
            let nodes = Error::InvalidValue.unless(!model.has_cycle()).map(|()| model.labels.keys().copied().collect());
            assert_eq!(graphs.nodes(graph).map(BTreeSet::from_iter), nodes);
            assert_eq!(BTreeSet::from_iter(graphs.edges(graph).unwrap()), model.edges);
        }
    });
}
