//! Keeps C and D in the card's order from one product to the next: through phis, and through arithmetic that treats all
//! elements alike. AMD's order is made for whatever else reads them.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::orders::RowOrder;
use super::plans::product_of;
use super::threads::{Place, THREADS, exchange, join, place, split};
use crate::ir::{Builder, Function, Matrix, Op, Value, Width};
use crate::passes::rebuild::Rebuilder;

/// How many steps of arithmetic may lie between two products.
const DEPTH: u32 = 6;

/// The values of the old function that together hold one matrix of sums.
type Group = Vec<Value>;

pub struct Sums<'a> {
    function: &'a Function,
    varying: Vec<bool>,
    /// Of the rows and of the columns.
    orders: [RowOrder; 2],
    /// Those that go to tensor cores.
    products: FxHashMap<Value, &'a Matrix>,
    /// For each phi that carries sums, its group, and a product whose layout that has.
    phis: FxHashMap<Value, (Rc<Group>, &'a Matrix)>,
    /// For each product, and the first phi of each group: the new values in the card's order, and in AMD's.
    built: RefCell<FxHashMap<Value, [Vec<Value>; 2]>>,
}

impl<'a> Sums<'a> {
    /// Takes each product with its description and its C.
    pub fn new(
        function: &'a Function,
        products: impl Iterator<Item = (Value, &'a Matrix, &'a [Value])> + Clone,
        orders: [RowOrder; 2],
    ) -> Self {
        let mut sums = Self {
            function,
            varying: function.varying(),
            orders,
            products: products.clone().map(|(value, matrix, _)| (value, matrix)).collect(),
            phis: FxHashMap::default(),
            built: RefCell::default(),
        };
        let live = function.live();
        let mut users = FxHashMap::<Value, Vec<(Value, usize)>>::default();
        for user in function.ordered().into_iter().filter(|value| live[value.index()]) {
            if matches!(function[user].op, Op::Phi | Op::Part(_)) {
                for (index, &arg) in function[user].args.iter().enumerate() {
                    users.entry(arg).or_default().push((user, index));
                }
            }
        }
        let users_of = |value: Value| users.get(&value).into_iter().flatten().copied();

        let mut pending = Vec::new();
        for (product, matrix, addends) in products {
            let part = |index| users_of(product).map(|user| user.0).find(|&part| function[part].op == Op::Part(index));
            pending.extend((0..addends.len() as u8).map(part).collect::<Option<Group>>().map(|parts| (parts, matrix)));
            pending.push((addends.to_vec(), matrix));
        }
        let mut seen = FxHashSet::default();
        while let Some((group, matrix)) = pending.pop() {
            if !is_distinct(&group) || !seen.insert(group.clone()) {
                continue;
            }
            let is_phis = sums.are_alike(&group) && function[group[0]].op == Op::Phi;
            if is_phis && !group.iter().any(|phi| sums.phis.contains_key(phi)) {
                let shared = Rc::new(group.clone());
                sums.phis.extend(group.iter().map(|&phi| (phi, (shared.clone(), matrix))));
            }
            if is_phis || sums.are_alike(&group) && function[group[0]].op.is_lanewise() {
                pending.extend(sums.operands(&group).map(|operands| (operands, matrix)));
            }
            for (first, edge) in users_of(group[0]) {
                let is_beside =
                    |&(phi, at): &(Value, usize)| at == edge && function[phi].block == function[first].block;
                let phis = group.iter().map(|&value| users_of(value).find(is_beside).map(|user| user.0));
                pending.extend(phis.collect::<Option<Group>>().map(|phis| (phis, matrix)));
            }
        }
        sums
    }

    fn are_alike(&self, group: &[Value]) -> bool {
        let first = &self.function[group[0]];
        let is_like = |value: &Value| {
            let inst = &self.function[*value];
            inst.op == first.op && inst.width == first.width && (inst.op != Op::Phi || inst.block == first.block)
        };
        matches!(first.width, Width::B32 | Width::Bool)
            && !matches!(first.op, Op::Part(_))
            && group.iter().all(is_like)
            && (first.op != Op::Phi || first.width == Width::B32)
    }

    fn operands(&self, group: &[Value]) -> impl Iterator<Item = Group> {
        let function = self.function;
        (0..function[group[0]].args.len()).map(move |at| group.iter().map(|&value| function[value].args[at]).collect())
    }

    /// Under which value it is kept in the card's order, if it is.
    fn key(&self, group: &[Value]) -> Option<Value> {
        let is_phis = self.phis.get(&group[0]).is_some_and(|(phis, _)| **phis == group);
        product_of(self.function, group)
            .filter(|product| self.products.contains_key(product))
            .or(is_phis.then_some(group[0]))
    }

    /// Whether it is arithmetic on what is kept in the card's order, and on values that are the same for a whole column.
    fn follows_from_kept(&self, group: &[Value], depth: u32) -> bool {
        if depth == 0 || !self.are_alike(group) || !self.function[group[0]].op.is_lanewise() {
            return false;
        }
        let is_one_value = |operands: &Group| {
            let is_plain = self.function[operands[0]].width == Width::B32 || !self.varying[operands[0].index()];
            is_plain && operands.iter().all(|&value| value == operands[0])
        };
        let mut others = self.operands(group).filter(|operands| !is_one_value(operands)).peekable();
        others.peek().is_some()
            && others.all(|operands| self.key(&operands).is_some() || self.follows_from_kept(&operands, depth - 1))
    }

    pub fn in_cards_order(&self, r: &Rebuilder, matrix: &Matrix, group: &[Value]) -> Vec<Value> {
        let count = matrix.side * matrix.side / THREADS;
        if let Some(kept) = self.key(group).and_then(|key| self.built.borrow().get(&key).cloned()) {
            let [in_cards_order, _] = kept;
            return in_cards_order;
        }
        if !self.varying[group[0].index()] && group.iter().all(|&value| value == group[0]) {
            return vec![r.get(group[0]); count];
        }
        if self.follows_from_kept(group, DEPTH) {
            let inst = &self.function[group[0]];
            let operands: Vec<_> =
                self.operands(group).map(|operands| self.in_cards_order(r, matrix, &operands)).collect();
            let args = |at: usize| operands.iter().map(|operand| operand[at]).collect::<Vec<_>>();
            return (0..count).map(|at| r.make(inst.op.clone(), inst.width, &args(at))).collect();
        }
        let values: Vec<_> = group.iter().map(|&value| r.get(value)).collect();
        exchange(r, &split(r, &values), count, |on_card| amds_place(r, matrix, self.orders, on_card))
    }

    pub fn set_results(&self, b: &Builder, product: Value, results: Vec<Value>) {
        self.keep(b, product, self.products[&product], results);
    }

    fn keep(&self, b: &Builder, key: Value, matrix: &Matrix, words: Vec<Value>) {
        let places = (0..words.len()).flat_map(|word| (0..THREADS).map(move |thread| (word, thread)));
        let on_card: FxHashMap<_, _> =
            places.map(|on_card| (amds_place(b, matrix, self.orders, on_card), on_card)).collect();
        let in_amds_order = join(b, &exchange(b, &words, words.len(), |place| on_card[&place]));
        self.built.borrow_mut().insert(key, [words, in_amds_order]);
    }

    /// What stands for a value of D, or for a phi that carries one.
    pub fn replacement(self: &Rc<Self>, r: &Rebuilder<'a>, value: Value) -> Option<Value> {
        if let Op::Part(index) = self.function[value].op {
            return Some(self.built.borrow().get(&self.function[value].args[0])?[1][usize::from(index)]);
        }
        let (group, matrix) = self.phis.get(&value)?;
        if !self.built.borrow().contains_key(&group[0]) {
            let incoming = Rc::new(RefCell::new(FxHashMap::default()));
            let phi = |word: usize| {
                let (this, group, matrix, incoming) = (self.clone(), group.clone(), *matrix, incoming.clone());
                r.new_phi(Width::B32, false, move |r, edge| {
                    let operands = || this.operands(&group).nth(edge).expect("a phi has an operand for each edge");
                    incoming.borrow_mut().entry(edge).or_insert_with(|| this.in_cards_order(r, matrix, &operands()))
                        [word]
                })
            };
            self.keep(r, group[0], matrix, (0..matrix.side * matrix.side / THREADS).map(phi).collect());
        }
        Some(self.built.borrow()[&group[0]][1][group.iter().position(|&phi| phi == value)?])
    }
}

fn is_distinct(group: &[Value]) -> bool {
    group.iter().collect::<FxHashSet<_>>().len() == group.len()
}

/// Where AMD's instruction has the sum that a thread holds in that word. Each four words are those of one `mma`.
fn amds_place(b: &Builder, matrix: &Matrix, [rows, columns]: [RowOrder; 2], (word, thread): Place) -> Place {
    let (product, across) = (word / 4, matrix.side / 8);
    let row = rows.row(product % across * 8 + thread % 4 * 2 + word % 2);
    let column = columns.row(product / across * 16 + word / 2 % 2 * 8 + thread / 4);
    let (value, first_lane) = matrix.rows[row];
    place(b, value, first_lane + column)
}
