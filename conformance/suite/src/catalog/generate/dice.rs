//! Drawing values from proptest's strategies, by seed.

use proptest::bool::weighted;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::harness::scenario_seed;

pub type Weighted<T> = (u32, BoxedStrategy<T>);

pub struct Dice(TestRunner);

impl Dice {
    pub fn new(seed: u64) -> Self {
        let bytes = [0, 1].map(|half| scenario_seed(seed, half).to_le_bytes()).concat();
        let config = Config { failure_persistence: None, ..Config::default() };
        Self(TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::XorShift, &bytes)))
    }

    pub fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.0).expect("no strategy here rejects a value").current()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.draw(weighted(probability))
    }

    /// A value of one of `choices`, taken by weight.
    pub fn among<'a, T: std::fmt::Debug + 'a>(
        &mut self,
        mut choices: impl Iterator<Item = &'a Weighted<T>> + Clone,
    ) -> Option<T> {
        let total: u32 = choices.clone().map(|(weight, _)| weight).sum();
        let (mark, mut sum) = (self.draw(0..total.max(1)), 0);
        let (_, strategy) = choices.find(|(weight, _)| {
            sum += weight;
            sum > mark
        })?;
        Some(self.draw(strategy))
    }
}

/// Keeps the first of `choices` and about `share` of the others.
pub fn thinned<T>(dice: &mut Dice, choices: &[Weighted<T>], share: f64) -> Vec<Weighted<T>> {
    let kept = choices.iter().enumerate();
    let kept = kept.filter(|(at, (weight, _))| *at == 0 || (*weight > 0 && dice.chance(share)));
    kept.map(|(_, choice)| choice.clone()).collect()
}
