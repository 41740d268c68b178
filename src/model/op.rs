//! Which way bytes move.

use super::words::words;

words!(
    /// The way that bytes move.
    Direction { Read = "read", Write = "write" }
);
words!(
    /// What a point does. `Mixed` reads one tensor while it writes another.
    Op { Read = "read", Write = "write", Mixed = "mixed" }
);

impl Op {
    pub fn directions(self) -> &'static [Direction] {
        match self {
            Self::Read => &[Direction::Read],
            Self::Write => &[Direction::Write],
            Self::Mixed => &Direction::BOTH,
        }
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

impl From<Direction> for Op {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Read => Self::Read,
            Direction::Write => Self::Write,
        }
    }
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Read, Self::Write];

    /// As DeepSpeed's result lines spell it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Read => "Read",
            Self::Write => "Write",
        }
    }
}
