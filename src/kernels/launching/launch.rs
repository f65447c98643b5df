//! One recorded dispatch: its shader, its operands, and how its sizes follow from a [`Step`].

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use crate::gpu::{Access, Arguments, Buffer, MAX_DISPATCH_FLOPS, MAX_PARAMETER_WORDS};
use crate::kernels::launching::{Constant, Constants, ShaderFile};
use crate::kernels::{Choice, Count, Device, Matrix, Need, Step, WeightFormat};

/// A long list of workgroups is dispatched as a 2D grid with rows of this many; see `group_number`
/// in `common/views.wgsl`.
const GROUPS_PER_FOLD: usize = 32_768;

/// About how many operations a weak GPU could do in the time that it reads or writes one element.
const FLOPS_PER_ELEMENT_MOVED: u64 = 40;

/// Each operand and value is given with its name in the shader's `Parameters`, and in that struct's
/// order. A test compares the names, offsets and types with naga's reflection of every shader.
#[derive(Clone)]
pub(crate) struct Launch {
    pub choice: Choice,
    pub shader: ShaderFile,
    /// The shader's place in its variant's list.
    pub shader_index: usize,
    pub constants: Constants,
    pub bindings: Vec<Binding>,
    next_binding: u32,
    /// The members of `Parameters` that have been set.
    pub members: Vec<Member>,
    grid: Grid,
    /// The estimated floating-point operations, as a product of two counts and a factor.
    flops: (Count, Count, usize),
    /// The launch is left out of runs in which one of these counts lies outside its range.
    conditions: Vec<(Count, RangeInclusive<usize>)>,
    /// Which part of a [`split`](Self::split) launch this is.
    part: Option<usize>,
    /// Set only by test cases, so that a benchmark can say what it times.
    pub pass: Pass,
}

/// The part of training that a launch computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// Also work that has no gradient, such as an optimizer's.
    Forward,
    Backward,
    /// A loss and its gradient, computed together.
    Fused,
}

#[derive(Clone)]
pub(crate) struct Binding {
    pub number: u32,
    pub buffer: Buffer,
    pub access: Access,
    /// The rows and columns of its first matrix.
    pub size: (Count, usize),
}

/// One member of a shader's `Parameters`.
#[derive(Clone)]
pub(crate) struct Member {
    pub name: &'static str,
    /// In words.
    pub offset: usize,
    pub words: Vec<Word>,
    /// For a `View`, the binding that it looks into.
    pub binding: Option<u32>,
}

/// One `u32` or `f32` of a shader's `Parameters`.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    Integer(u32),
    Float(f32),
    Count(Count),
    FirstRow(Count),
    /// The number of the first workgroup in this part of a split launch.
    FirstGroup,
    Seed,
    TokenWeight,
    LearningRate,
}

impl From<usize> for Word {
    fn from(number: usize) -> Self {
        Self::Integer(number as u32)
    }
}

impl From<f32> for Word {
    fn from(number: f32) -> Self {
        Self::Float(number)
    }
}

impl From<Count> for Word {
    fn from(count: Count) -> Self {
        Self::Count(count)
    }
}

#[derive(Clone)]
enum Grid {
    /// `rows` × `per_row` items, `per_group` to a workgroup.
    List {
        rows: Count,
        per_row: usize,
        per_group: usize,
    },
    Tiles {
        across: Count,
        down: Count,
        deep: Count,
    },
}

impl Launch {
    /// Launches the variant's shader with this index.
    pub fn new(choice: Choice, shader: usize) -> Self {
        let launch = Self {
            choice,
            shader: choice.variant.shaders[shader],
            shader_index: shader,
            constants: Constants::new(),
            bindings: Vec::new(),
            next_binding: 1,
            members: Vec::new(),
            grid: Grid::Tiles { across: 1.into(), down: 1.into(), deep: 1.into() },
            flops: (0.into(), 0.into(), 0),
            conditions: Vec::new(),
            part: None,
            pass: Pass::Forward,
        };
        let launch = launch.switch("F16_INPUT", false).switch("F16_OUTPUT", false);
        let constants = [("HALF", 0)]
            .iter()
            .chain(choice.operation.constants)
            .chain(choice.variant.constants)
            .chain(&[("GROUPS_PER_FOLD", GROUPS_PER_FOLD)]);
        constants.fold(launch, |launch, &(name, value)| launch.constant(name, value))
    }

    pub fn constant(mut self, name: &'static str, value: usize) -> Self {
        self.constants.insert(name, Constant::Number(value as u32));
        self
    }

    pub fn switch(mut self, name: &'static str, on: bool) -> Self {
        self.constants.insert(name, Constant::Switch(on));
        self
    }

    /// Makes `Input` in `common/precision.wgsl` this matrix's element.
    pub fn input_format(self, matrix: &Matrix) -> Self {
        self.switch("F16_INPUT", matrix.is_f16())
    }

    /// Makes `Output` in `common/precision.wgsl` this matrix's element.
    pub fn output_format(self, matrix: &Matrix) -> Self {
        self.switch("F16_OUTPUT", matrix.is_f16())
    }

    /// The variant's needs, and f16 where an operand is stored in it.
    pub fn needs(&self) -> Vec<Need> {
        let for_operands =
            (self.is_on("F16_INPUT") || self.is_on("F16_OUTPUT")).then_some(Need::F16);
        self.choice.variant.needs.iter().copied().chain(for_operands).collect()
    }

    /// Adds a read-only binding and its `View`. An absent operand still takes up a binding number
    /// and a `View`.
    pub fn reads<'a>(self, name: &'static str, matrix: impl Into<Option<&'a Matrix>>) -> Self {
        self.bind(name, matrix.into(), Access::Read)
    }

    pub fn writes<'a>(self, name: &'static str, matrix: impl Into<Option<&'a Matrix>>) -> Self {
        self.bind(name, matrix.into(), Access::ReadWrite)
    }

    /// A further `View` into the buffer that was bound last.
    pub fn and_view<'a>(
        mut self,
        name: &'static str,
        matrix: impl Into<Option<&'a Matrix>>,
    ) -> Self {
        let view = matrix.into().map_or([0; 2], |matrix| {
            assert_eq!(self.bindings.last().map(|last| last.buffer.id()), Some(matrix.buffer.id()));
            [matrix.offset, matrix.stride]
        });
        self = self.set_pair(name, view);
        self.members.last_mut().expect("it was just set").binding = Some(self.next_binding - 1);
        self
    }

    fn bind(mut self, name: &'static str, matrix: Option<&Matrix>, access: Access) -> Self {
        let number = self.next_binding;
        self.next_binding += 1;
        if let Some(matrix) = matrix {
            let size = (matrix.rows, matrix.columns);
            self.bindings.push(Binding { number, buffer: matrix.buffer.clone(), access, size });
        }
        self.and_view(name, matrix)
    }

    /// A `u32` or an `f32`.
    pub fn set(self, name: &'static str, value: impl Into<Word>) -> Self {
        self.push_member(name, 1, vec![value.into()])
    }

    /// A `vec2u` or a `vec2f`.
    pub fn set_pair(self, name: &'static str, values: [impl Into<Word>; 2]) -> Self {
        self.push_member(name, 2, values.map(Into::into).into())
    }

    /// Sets the first elements of an array of `vec4u`s.
    pub fn set_quads(self, name: &'static str, values: &[usize]) -> Self {
        self.push_member(name, 4, values.iter().map(|&value| value.into()).collect())
    }

    /// WGSL starts a member on a multiple of its `alignment`, which is given in words.
    fn push_member(mut self, name: &'static str, alignment: usize, words: Vec<Word>) -> Self {
        let end = self.members.last().map_or(0, |last| last.offset + last.words.len());
        self.members.push(Member {
            name,
            offset: end.next_multiple_of(alignment),
            words,
            binding: None,
        });
        self
    }

    /// A thread for each of `per_row` items in each row.
    pub fn thread_per_item(mut self, rows: Count, per_row: usize) -> Self {
        self.grid = Grid::List { rows, per_row, per_group: self.number("THREADS") };
        self
    }

    /// One thread for each four elements, as `common/cells.wgsl` expects.
    pub fn thread_per_quad(self, matrix: &Matrix) -> Self {
        self.thread_per_item(matrix.rows, matrix.columns.div_ceil(4))
    }

    /// Several threads for each row, as `common/rows.wgsl` expects. Unless the variant sets their
    /// number, a row gets one workgroup with a thread for every eight elements, from 32 to 256
    /// threads.
    pub fn lanes_per_row(self, matrix: &Matrix) -> Self {
        let by_width = (matrix.columns / 8).next_power_of_two().clamp(32, 256);
        let [threads, lanes] = ["THREADS", "LANES"].map(|name| self.choice.variant.constant(name));
        let threads = threads.or(lanes).unwrap_or(by_width);
        let lanes = lanes.unwrap_or(threads);
        self.constant("THREADS", threads)
            .constant("LANES", lanes)
            .thread_per_item(matrix.rows, lanes)
    }

    pub fn workgroup_per_item(mut self, rows: Count, per_row: usize) -> Self {
        self.grid = Grid::List { rows, per_row, per_group: 1 };
        self
    }

    /// `deep` workgroups share each tile.
    pub fn workgroups_per_tile(mut self, rows: Count, columns: Count, deep: Count) -> Self {
        let across = columns.blocks(self.number("TILE_COLUMNS"));
        self.grid = Grid::Tiles { across, down: rows.blocks(self.number("TILE_ROWS")), deep };
        self
    }

    pub fn flops(mut self, first: Count, second: Count, factor: usize) -> Self {
        self.flops = (first, second, factor);
        self
    }

    pub fn only_when(mut self, count: Count, within: RangeInclusive<usize>) -> Self {
        self.conditions.push((count, within));
        self
    }

    /// A row length for which [`lanes_per_row`](Self::lanes_per_row) picks this launch's threads.
    pub fn columns_for_same_threads(&self) -> usize {
        4 * self.number("THREADS") + 11
    }

    /// Whether both launches compile to the same pipeline.
    pub fn has_same_shader(&self, other: &Self) -> bool {
        (self.shader.path, &self.constants) == (other.shader.path, &other.constants)
    }

    /// Names the pipeline that this launch compiles to, as `operation=variant #hash`.
    pub fn shader_key(&self, device: &Device) -> String {
        let mut hasher = DefaultHasher::new();
        (self.shader.path, &self.constants, device.bounds_checks).hash(&mut hasher);
        format!("{} #{:016x}", self.choice.name(), hasher.finish())
    }

    /// A switch that was never set is off.
    pub fn is_on(&self, name: &str) -> bool {
        self.constants.get(name) == Some(&Constant::Switch(true))
    }

    pub fn switches_on(&self) -> impl Iterator<Item = &'static str> {
        self.constants.keys().copied().filter(|name| self.is_on(name))
    }

    /// F16 if the switch with this name is on, and else F32.
    pub fn format(&self, switch: &str) -> WeightFormat {
        if self.is_on(switch) { WeightFormat::F16 } else { WeightFormat::F32 }
    }

    /// The format that the `WEIGHT_FORMAT` constant stands for.
    pub fn weight_format(&self) -> WeightFormat {
        [WeightFormat::F32, WeightFormat::F16, WeightFormat::Int8][self.number("WEIGHT_FORMAT")]
    }

    pub fn number(&self, name: &str) -> usize {
        match self.constants.get(name) {
            Some(&Constant::Number(number)) => number as usize,
            _ => panic!("the variant of {} sets no {name}", self.shader.path),
        }
    }

    /// Splits a list of workgroups into enough launches that none is too much work for one
    /// dispatch. Each run uses only as many of them as its live rows need. The shader must add
    /// `first_group`, the last member of its `Parameters`, to its workgroup's number.
    pub fn split(self) -> Vec<Self> {
        let whole = self.set("first_group", Word::FirstGroup);
        let parts = 0..whole.parts(Count::capacity);
        parts.map(|part| Self { part: Some(part), ..whole.clone() }).collect()
    }

    /// In this and the next two methods, `size` gives each count's live value or its capacity.
    fn arithmetic(&self, size: impl Fn(Count) -> usize) -> u64 {
        let (first, second, factor) = self.flops;
        size(first) as u64 * size(second) as u64 * factor as u64 * self.choice.variant.slowdown
    }

    fn listed_workgroups(&self, size: impl Fn(Count) -> usize) -> usize {
        match self.grid {
            Grid::List { rows, per_row, per_group } => (size(rows) * per_row).div_ceil(per_group),
            Grid::Tiles { .. } => 0,
        }
    }

    fn parts(&self, size: impl Fn(Count) -> usize + Copy) -> usize {
        match self.arithmetic(size).div_ceil(MAX_DISPATCH_FLOPS) as usize {
            0 | 1 => 1,
            // A folded grid is rounded up, and would repeat work of the next part.
            parts => parts.max(self.listed_workgroups(size).div_ceil(GROUPS_PER_FOLD)),
        }
    }

    pub fn arguments(&self, step: &Step) -> Arguments {
        let live = |count: Count| count.live(step);
        let parts = if self.part.is_some() { self.parts(live) } else { 1 };
        let listed = self.listed_workgroups(live);
        let groups_per_part = listed.div_ceil(parts);
        let first_group = self.part.unwrap_or(0) * groups_per_part;

        let mut parameters = [0; MAX_PARAMETER_WORDS];
        let words = self.members.iter().flat_map(|member| (member.offset..).zip(&member.words));
        for (offset, word) in words {
            parameters[offset] = match *word {
                Word::Integer(number) => number,
                Word::Float(number) => number.to_bits(),
                Word::Count(count) => live(count) as u32,
                Word::FirstRow(count) => count.first_row(step) as u32,
                Word::FirstGroup => first_group as u32,
                Word::Seed => step.seed,
                Word::TokenWeight => step.token_weight.to_bits(),
                Word::LearningRate => step.learning_rate.to_bits(),
            };
        }
        let runs = self.conditions.iter().all(|(count, within)| within.contains(&live(*count)));
        let workgroups = match self.grid {
            _ if !runs => [0; 3],
            Grid::Tiles { across, down, deep } => [across, down, deep].map(live),
            Grid::List { .. } => {
                let groups = listed.saturating_sub(first_group).min(groups_per_part);
                [groups.min(GROUPS_PER_FOLD), groups.div_ceil(GROUPS_PER_FOLD), 1]
            }
        };
        let moved = self.bindings.iter().map(|each| live(each.size.0) as u64 * each.size.1 as u64);
        let flops = self.arithmetic(live).max(moved.sum::<u64>() * FLOPS_PER_ELEMENT_MOVED);
        let workgroups = workgroups.map(|count| count as u32);
        Arguments { parameters, workgroups, flops: flops / parts as u64 }
    }
}
