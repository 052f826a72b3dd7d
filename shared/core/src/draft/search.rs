//! Searching for the job of a submit that got no clear answer.

use crate::{AttemptToken, Candidate, Draft, LookUp, Reason, ReviewReason, Stage};

/// They are stored with the task. An attempt's own job is nearly always among the first.
const CANDIDATES_KEPT: usize = 8;

impl Draft {
    /// The task keeps its slot, since the job may be running.
    pub(super) fn lose_track(&mut self) {
        let (Stage::Sending { since, .. }, Some(attempt)) = (&self.task.stage, self.task.attempt()) else { return };
        let (pool, since) = (self.pool(), *since);
        let until = attempt.at + pool.longest_render;
        // The first look waits a little, for a callback and for the list to catch up.
        let look_at = Some((self.now + pool.poll_every).min(until));
        let may_be_found = attempt.callback || pool.exclusive_account;
        self.task.review = (!may_be_found).then_some(ReviewReason::OutcomeUnknown);
        self.task.stage = Stage::Lost { since, search_until: Some(until), look_at };
        self.log(Reason::OutcomeUnknown);
    }

    /// Applies a look at the provider's list. Looks grow further apart, and the last comes as the search ends.
    pub fn looked_up(&mut self, token: &AttemptToken, found: &LookUp) {
        let (Stage::Lost { search_until: Some(until), look_at: look_at @ Some(_), .. }, Some(attempt)) =
            (&mut self.task.stage, self.task.attempts.last_mut())
        else {
            return;
        };
        if attempt.token != *token || *look_at > Some(self.now) {
            return;
        }
        let wait = self.now.since(attempt.at).max(self.policy.pools[&attempt.pool].poll_every);
        *look_at = (self.now < *until).then(|| (self.now + wait).min(*until));
        match found {
            LookUp::Matched(job) => self.attach(token, job.clone(), Reason::JobMatched),
            LookUp::Candidates(jobs) => {
                let without_prompt = |job: &Candidate| Candidate { prompt: None, ..job.clone() };
                attempt.candidates = jobs.iter().take(CANDIDATES_KEPT).map(without_prompt).collect();
            }
            LookUp::Failed => {}
            LookUp::NoList => {
                *look_at = None;
                if !attempt.callback && self.task.review.replace(ReviewReason::OutcomeUnknown).is_none() {
                    self.log(Reason::JobNotFound);
                }
            }
        }
    }

    /// The job would have ended by now, so its slot is free. Its hold stays until a person decides.
    pub(super) fn end_search(&mut self) {
        let Stage::Lost { search_until, .. } = &mut self.task.stage else { return };
        *search_until = None;
        (self.task.slot, self.task.review) = (None, Some(ReviewReason::OutcomeUnknown));
        self.log(Reason::JobNotFound);
    }
}
