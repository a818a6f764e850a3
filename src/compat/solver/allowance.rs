//! How much work the questions about one schema may take, in steps of well under a microsecond.

/// Each question first draws on a pool for ordinary work, so that a few hard ones cannot starve the rest.
const ORDINARY_STEPS: usize = 8_000_000;
const ORDINARY_STEPS_EACH: usize = 20_000;
const EXTRA_STEPS: usize = 6_000_000;
const EXTRA_STEPS_EACH: usize = 1_500_000;
/// A CRD with more versions than this divides their allowances among them.
const FULLY_ALLOWED_VERSIONS: usize = 4;

#[derive(Clone, Copy)]
pub struct Allowance {
    ordinary: usize,
    extra: usize,
}

impl Allowance {
    pub fn for_one_of(versions: usize) -> Self {
        let shares = versions.div_ceil(FULLY_ALLOWED_VERSIONS).max(1);
        Self { ordinary: ORDINARY_STEPS / shares, extra: EXTRA_STEPS / shares }
    }

    pub(super) fn for_next_question(self) -> usize {
        self.ordinary.min(ORDINARY_STEPS_EACH) + self.extra.min(EXTRA_STEPS_EACH)
    }

    pub(super) fn deduct(&mut self, steps: usize) {
        let ordinary = steps.min(self.ordinary).min(ORDINARY_STEPS_EACH);
        self.ordinary -= ordinary;
        self.extra = self.extra.saturating_sub(steps - ordinary);
    }
}
