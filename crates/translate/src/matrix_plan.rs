//! What the CPU's helper is told of a matrix product.

use crate::ir::{Factor, Matrix};

/// Where an operand is: in which of the context's two `matrix_areas`, and how many bytes into it.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct OperandPlace(u32);

impl OperandPlace {
    pub fn new(area: usize, offset: usize) -> Self {
        Self((2 * offset + area) as u32)
    }

    #[inline(always)]
    pub fn address(self, areas: &[u64; 2]) -> *mut u8 {
        (areas[self.0 as usize % 2] + u64::from(self.0 / 2)) as _
    }
}

/// A load of shared memory, as two pointers: each lane reads at `base` plus its own of the `offsets`, which are `i32`s.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Fetch {
    pub base: u64,
    pub offsets: u64,
}

impl Fetch {
    /// For one factor.
    pub const MOST: usize = Matrix::MOST_VALUES / 2;
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum FactorSource {
    /// An earlier product has laid it out.
    LaidOut,
    Places,
    /// Each value is a stretch of the layout as it stands, so none is made. This goes for both factors or neither.
    InPlace,
    /// A [`Fetch`] for each two values, or each four.
    FetchesOfTwo,
    FetchesOfFour,
}

/// A or B.
#[repr(C)]
pub struct FactorPlan {
    pub source: FactorSource,
    /// An index into [`Factor::ALL`], or past it if the elements are not packed.
    packing: u32,
    /// Where in the context's `matrix_factors` it is laid out.
    pub layout: u32,
    pub places: [OperandPlace; Matrix::MOST_VALUES],
}

impl FactorPlan {
    #[inline(always)]
    pub fn packing(&self) -> Option<Factor> {
        Factor::ALL.get(self.packing as usize).copied()
    }

    fn words(&self) -> impl Iterator<Item = u32> {
        [self.source as u32, self.packing, self.layout].into_iter().chain(self.places.map(|place| place.0))
    }
}

/// A [`Matrix`], and where its operands are.
///
/// A factor's *layout* has a row of `stride` elements for each step, in the order of the sums. A packed word makes two
/// steps: two halves, or two pairs of bytes.
#[repr(C)]
pub struct MatrixPlan {
    pub side: u32,
    pub stride: u32,
    pub groups: u32,
    pub steps: u32,
    pub row_bytes: u32,
    /// Of A, and of B, in all the products.
    pub values: u32,
    /// How many [chunks](Self::CHUNK_BYTES) of each value count.
    pub chunks: u32,
    /// A chunk's place in a layout is its own start plus its value's, in bytes.
    pub chunk_starts: [u32; 8],
    pub value_starts: [u32; Matrix::MOST_VALUES],
    pub factors: [FactorPlan; 2],
    /// Each row of C, and of D.
    pub sources: [OperandPlace; 64],
    pub targets: [OperandPlace; 64],
}

impl MatrixPlan {
    /// Every row is a multiple of this long.
    pub const CHUNK_BYTES: usize = 64;

    /// Room for the largest product's factors.
    pub const FACTOR_BYTES: usize = 2 * Matrix::MOST_ELEMENTS * 8;

    /// The most that one factor's layout takes.
    pub fn layout_bytes(matrix: &Matrix) -> usize {
        Self::steps(matrix) * Self::row_bytes(matrix)
    }

    fn row_bytes(matrix: &Matrix) -> usize {
        matrix.stride() * matrix.number.bytes()
    }

    fn steps(matrix: &Matrix) -> usize {
        matrix.factor_values() * matrix.groups * if matrix.batch.factors.is_some() { 2 } else { 1 }
    }

    /// Whether its factors can be [read in place](FactorSource::InPlace).
    pub fn needs_no_layout(matrix: &Matrix) -> bool {
        matrix.depth == 1
    }

    /// Takes the places of the values of A, B, C and D.
    pub fn new(matrix: &Matrix, [left, right, sources, targets]: [&[OperandPlace]; 4]) -> Self {
        assert!(matrix.is_small_enough());
        let (row_bytes, values) = (Self::row_bytes(matrix), matrix.factor_values());
        let (row_chunks, values_each) = (row_bytes / Self::CHUNK_BYTES, values / matrix.batch.products);
        let product_bytes = Self::layout_bytes(matrix) / matrix.batch.products;
        let group_bytes = product_bytes / matrix.groups;
        let value_start = |value| value / values_each * product_bytes + value % values_each * group_bytes / values_each;
        let chunk_start = |chunk| chunk / row_chunks * group_bytes + chunk % row_chunks * Self::CHUNK_BYTES;
        let factor = |side: usize, places: &[OperandPlace]| FactorPlan {
            source: FactorSource::Places,
            packing: matrix.batch.factors.map_or(u32::MAX, |factors| factors[side] as u32),
            layout: (side * Self::layout_bytes(matrix)) as u32,
            places: std::array::from_fn(|at| places.get(at).copied().unwrap_or_default()),
        };
        let by_row = |places: &[OperandPlace]| {
            let element_bytes = matrix.number.width().bits() / 8;
            let place =
                |&(value, lane): &(usize, usize)| OperandPlace(places[value].0 + 2 * lane as u32 * element_bytes);
            std::array::from_fn(|row| matrix.rows.get(row).map(place).unwrap_or_default())
        };
        Self {
            side: matrix.side as u32,
            stride: matrix.stride() as u32,
            groups: matrix.groups as u32,
            steps: Self::steps(matrix) as u32,
            row_bytes: row_bytes as u32,
            values: values as u32,
            chunks: (matrix.groups * row_chunks) as u32,
            chunk_starts: std::array::from_fn(|chunk| chunk_start(chunk) as u32),
            value_starts: std::array::from_fn(|value| value_start(value) as u32),
            factors: [factor(0, left), factor(1, right)],
            sources: by_row(sources),
            targets: by_row(targets),
        }
    }

    /// In the order of memory.
    pub fn words(&self) -> impl Iterator<Item = u32> {
        [self.side, self.stride, self.groups, self.steps, self.row_bytes, self.values, self.chunks]
            .into_iter()
            .chain(self.chunk_starts)
            .chain(self.value_starts)
            .chain(self.factors.iter().flat_map(FactorPlan::words))
            .chain(self.sources.iter().chain(&self.targets).map(|place| place.0))
    }
}
