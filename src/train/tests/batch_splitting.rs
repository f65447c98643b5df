//! A batch gives the same gradients in passes, with recomputation and over several ranks.

use std::sync::{Barrier, Mutex};

use super::fixture::Fixture;
use crate::gpu::block_on;
use crate::kernels::Device;
use crate::testing::assert_close;
use crate::text::batching::{Lengths, passes};
use crate::train::Updater;
use crate::train::objective::Translation;
use crate::train::step::{Communicator, Worker};

/// A communicator between two threads, which stand for two processes.
pub(super) struct Thread<'a> {
    pub rank: usize,
    pub shared: &'a (Barrier, [Mutex<Vec<u8>>; 2]),
}

impl Thread<'_> {
    fn exchange(&self, own: &[u8]) -> [Vec<u8>; 2] {
        let (barrier, slots) = self.shared;
        *slots[self.rank].lock().unwrap() = own.into();
        barrier.wait();
        let all = slots.each_ref().map(|slot| slot.lock().unwrap().clone());
        barrier.wait();
        all
    }
}

impl Communicator for Thread<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        2
    }

    fn all_reduce(&self, values: &mut [f32]) {
        let all = self.exchange(bytemuck::cast_slice(values));
        let [first, second] = all.map(|bytes| bytemuck::pod_collect_to_vec::<u8, f32>(&bytes));
        values.iter_mut().zip(first).zip(second).for_each(|((sum, a), b)| *sum = a + b);
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) {
        [*bytes, _] = self.exchange(bytes);
    }
}

#[test]
fn gradient_accumulation_recomputation_and_ranks_change_no_gradient_even_with_dropout() {
    for name in ["pre_norm", "post_norm"] {
        let load = || {
            let mut fixture = Fixture::load(&Device::for_tests(), name);
            fixture.recipe.dropout = 0.3;
            fixture
        };
        let fixture = load();
        let Fixture { network, recipe, .. } = &fixture;
        let batch: Vec<_> = fixture.batches[..3].concat();
        let (data, examples) = (Lengths::of(&batch), Vec::from_iter(&batch));
        let gradients = |rows: usize, recomputes, seed| {
            let mut updater = block_on(<Updater>::build(
                &network.device,
                network,
                recipe,
                data,
                rows..=rows,
                recomputes,
            ))
            .unwrap();
            block_on(updater.add_gradients(&examples, seed)).unwrap();
            (fixture.read(&updater.gradients), passes(&examples, updater.capacity()).count())
        };
        let (whole, count) = gradients(data.total[1], false, 7);
        assert!(count == 1 && whole != gradients(data.total[1], false, 8).0);

        let (split, count) = gradients(data.total[1].div_ceil(4), false, 7);
        assert!(count >= 4);
        let shared = (Barrier::new(2), Default::default());
        let of_rank = |rank| {
            let fixture = load();
            let communicator = Thread { rank, shared: &shared };
            if rank == 1 {
                // Receives the leader's `Build` command.
                communicator.broadcast(&mut Vec::new());
            }
            let mut worker = block_on(Worker::<Translation>::new(
                &communicator,
                &fixture.network,
                recipe,
                data,
                None,
            ))
            .unwrap();
            block_on(worker.add_gradients(&batch, 7, false)).unwrap();
            fixture.read(&worker.updater.gradients)
        };
        let [leader, follower] = std::thread::scope(|scope| {
            [0, 1].map(|rank| scope.spawn(move || of_rank(rank))).map(|each| each.join().unwrap())
        });
        assert!(leader == follower);
        for other in [split, gradients(data.total[1], true, 7).0, leader] {
            other.iter().zip(&whole).for_each(|((name, a), (_, b))| assert_close(name, a, b));
        }
    }
}
