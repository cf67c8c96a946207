//! Making a failure small: fewer operations, fewer faults, and fewer turns between actors.

use std::time::{Duration, Instant};

use stocktake_faults::{Guided, Plan, Planned, Random, Step, TaskId};

use super::{Case, Detail, Problem, Run, Suite};

/// How many fresh schedules are tried when the recorded one does not survive a removal.
const RESCHEDULES: u64 = 24;

/// The smallest failing run that was found.
pub struct Shrunk<S> {
    pub scenario: S,
    pub run: Run,
    /// No operation can be removed. False if time ran out first.
    pub is_minimal: bool,
}

struct Shrinker<'a, S: Suite> {
    suite: &'a S,
    rule: String,
    troubles: &'a [Planned],
    scenario: S::Scenario,
    steps: Vec<Step>,
    run: Run,
    deadline: Instant,
}

/// Shrinks `run`, a failing run of `case` with its events, to one that breaks the same rule.
pub fn shrink<S: Suite>(
    suite: &S,
    case: &Case<S::Scenario>,
    run: Run,
    time_max: Duration,
) -> Result<Shrunk<S::Scenario>, Problem> {
    let mut shrinker = Shrinker {
        suite,
        rule: run.violation.as_ref().map(|violation| violation.rule.clone()).unwrap_or_default(),
        troubles: &case.troubles,
        scenario: case.scenario.clone(),
        steps: run.steps(),
        run,
        deadline: Instant::now() + time_max,
    };
    loop {
        while shrinker.drop_operations()? | shrinker.drop_faults()? | shrinker.simplify()? {}
        // A plainer schedule may need fewer operations, and so may another one.
        if !shrinker.join_turns()? && !shrinker.drop_by_rescheduling()? {
            break;
        }
    }
    let is_minimal = Instant::now() < shrinker.deadline;
    let Shrinker { scenario, steps, run, rule, .. } = shrinker;
    // A run of real processes may need more than one try to recur.
    for _ in 0..5 {
        let told = suite.run(&scenario, &mut Guided::new(&steps), Detail::Story)?;
        if told.breaks(&rule) {
            return Ok(Shrunk { scenario, run: told, is_minimal });
        }
    }
    Ok(Shrunk { scenario, run, is_minimal: false })
}

/// The runs of consecutive steps by one task.
fn turns(steps: &[Step]) -> Vec<&[Step]> {
    steps.chunk_by(|one, next| one.task == next.task).collect()
}

impl<S: Suite> Shrinker<'_, S> {
    /// Adopts the run of `scenario` under `plan`, if it still fails and its steps are `better`.
    fn adopt(
        &mut self,
        scenario: &S::Scenario,
        plan: &mut dyn Plan,
        better: impl Fn(&[Step]) -> bool,
    ) -> Result<bool, Problem> {
        if Instant::now() >= self.deadline {
            return Ok(false);
        }
        let run = self.suite.run(scenario, plan, Detail::Events)?;
        let Some(steps) = run.breaks(&self.rule).then(|| run.steps()).filter(|s| better(s)) else {
            return Ok(false);
        };
        (self.scenario, self.steps, self.run) = (scenario.clone(), steps, run);
        Ok(true)
    }

    fn drop_tasks(&mut self, tasks: &[TaskId]) -> Result<bool, Problem> {
        let mut steps = self.steps.clone();
        steps.retain(|step| !tasks.contains(&step.task));
        self.adopt(&self.suite.without(&self.scenario, tasks), &mut Guided::new(&steps), |_| true)
    }

    fn drop_operations(&mut self) -> Result<bool, Problem> {
        let mut tasks = self.suite.operations(&self.scenario);
        let count = tasks.len();
        tasks.retain(|task| self.steps.iter().all(|step| step.task != *task));
        if !tasks.is_empty() {
            self.drop_tasks(&tasks)?;
        }
        let mut width = self.suite.operations(&self.scenario).len() / 3;
        loop {
            for tasks in self.suite.operations(&self.scenario).rchunks(width.max(1)) {
                self.drop_tasks(tasks)?;
            }
            if width <= 1 {
                return Ok(self.suite.operations(&self.scenario).len() < count);
            }
            width /= 2;
        }
    }

    fn drop_by_rescheduling(&mut self) -> Result<bool, Problem> {
        let tasks = self.suite.operations(&self.scenario);
        // Some operations only undo each other, and must go together.
        for (at, one) in tasks.iter().enumerate() {
            for other in &tasks[at + 1..] {
                if self.drop_tasks(&[*one, *other])? {
                    return Ok(true);
                }
            }
        }
        for task in tasks {
            let scenario = self.suite.without(&self.scenario, &[task]);
            for seed in 0..RESCHEDULES {
                if self.adopt(&scenario, &mut Random::new(seed, self.troubles), |_| true)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn drop_faults(&mut self) -> Result<bool, Problem> {
        let faults = |steps: &[Step]| steps.iter().filter(|step| step.fault.is_some()).count();
        let (before, mut kept) = (faults(&self.steps), 0);
        loop {
            let (mut steps, count) = (self.steps.clone(), faults(&self.steps));
            let Some(step) = steps.iter_mut().filter(|step| step.fault.is_some()).nth(kept) else {
                return Ok(count < before);
            };
            step.fault = None;
            let scenario = self.scenario.clone();
            if !self.adopt(&scenario, &mut Guided::new(&steps), |new| faults(new) < count)? {
                kept += 1;
            }
        }
    }

    fn simplify(&mut self) -> Result<bool, Problem> {
        let (mut changed, mut at) = (false, 0);
        while let Some(scenario) = self.suite.simpler(&self.scenario).into_iter().nth(at) {
            match self.adopt(&scenario, &mut Guided::new(&self.steps), |_| true)? {
                true => changed = true,
                false => at += 1,
            }
        }
        Ok(changed)
    }

    /// Lets a task run on where it was interrupted, wherever the failure allows that.
    fn join_turns(&mut self) -> Result<bool, Problem> {
        let (before, mut at) = (turns(&self.steps).len(), 0);
        let scenario = self.scenario.clone();
        'turns: while at < turns(&self.steps).len() {
            let steps = self.steps.clone();
            let all = turns(&steps);
            let same: Vec<_> =
                (at + 1..all.len()).filter(|&i| all[i][0].task == all[at][0].task).collect();
            let mut orders = Vec::new();
            if let Some(&next) = same.first() {
                let rest = |taken: &[usize]| {
                    let others = (at + 1..all.len()).filter(|i| !taken.contains(i));
                    (0..=at).chain(taken.iter().copied()).chain(others).collect::<Vec<_>>()
                };
                orders.push(rest(&same));
                orders.extend((same.len() > 1).then(|| rest(&[next])));
                orders
                    .push((0..at).chain(at + 1..next).chain([at]).chain(next..all.len()).collect());
            }
            for order in orders {
                let moved: Vec<_> = order.into_iter().flat_map(|i| all[i].to_vec()).collect();
                let fewer = |new: &[Step]| turns(new).len() < all.len();
                if self.adopt(&scenario, &mut Guided::new(&moved), fewer)? {
                    continue 'turns;
                }
            }
            at += 1;
        }
        Ok(turns(&self.steps).len() < before)
    }
}
