//! The clock and the random values of a script. A recording keeps what they gave, so that what the
//! script builds from them is the same when it is replayed.

use std::time::Instant;

use fastrand::Rng;
use jiff::Timestamp;

use super::Tape;
use crate::fql::value::Zone;
use crate::fql::{Context, DateTime, Result};

/// Of clock readings, and of tokens.
const MAX_KEPT: usize = 10_000;

#[derive(Clone, Default)]
pub struct Draws {
    /// What each `NOW()` gave.
    pub times: Vec<DateTime>,
    /// There is one if the test has used it.
    pub seed: Option<u64>,
    /// The values of the secure generator. A seed would give away those that served as a password.
    pub tokens: Vec<String>,
}

pub struct Chance {
    pub draws: Draws,
    generator: Option<Rng>,
    replay: Option<Position>,
}

/// How far a replay has come through its draws.
struct Position {
    times: usize,
    tokens: usize,
    /// The time that the script was last told, and when.
    clock: Option<(DateTime, Instant)>,
}

impl Chance {
    pub fn recording() -> Self {
        Self { draws: Draws::default(), generator: None, replay: None }
    }

    pub fn replaying(draws: Draws, start: Option<Timestamp>) -> Self {
        let start = start
            .and_then(|start| DateTime::from_nanoseconds(start.as_nanosecond(), Zone::LOCAL).ok());
        let clock = start.map(|start| (start, Instant::now()));
        let generator = Some(Rng::with_seed(draws.seed.unwrap_or(0)));
        Self { draws, generator, replay: Some(Position { times: 0, tokens: 0, clock }) }
    }

    fn now(&mut self) -> Result<DateTime> {
        let Some(position) = &mut self.replay else {
            let now = DateTime::now()?;
            if self.draws.times.len() < MAX_KEPT {
                self.draws.times.push(now);
            }
            return Ok(now);
        };
        if let Some(&recorded) = self.draws.times.get(position.times) {
            // On a machine in another time zone, the recorded offset stays.
            let local = DateTime::from_nanoseconds(recorded.nanoseconds(), Zone::LOCAL)?;
            let now = if local.offset() == recorded.offset() { local } else { recorded };
            position.times += 1;
            position.clock = Some((now, Instant::now()));
            return Ok(now);
        }
        match position.clock {
            Some((time, when)) => time.add_elapsed(when.elapsed().as_nanos() as i128),
            None => DateTime::now(),
        }
    }

    fn generator(&mut self) -> &mut Rng {
        let seed = &mut self.draws.seed;
        // Other programs read a longer number in JSON as a float.
        self.generator.get_or_insert_with(|| Rng::with_seed(*seed.insert(fastrand::u64(..1 << 53))))
    }

    fn token(&mut self, make: MakeToken<'_>) -> Result<String> {
        let Some(position) = &mut self.replay else {
            let token = make(&mut fill_securely)?;
            if self.draws.tokens.len() < MAX_KEPT {
                self.draws.tokens.push(token.clone());
            }
            return Ok(token);
        };
        position.tokens += 1;
        match self.draws.tokens.get(position.tokens - 1) {
            Some(token) => Ok(token.clone()),
            None => make(&mut |bytes| {
                self.generator().fill(bytes);
                Ok(())
            }),
        }
    }
}

/// Makes a token from the random bytes that its argument gives.
type MakeToken<'a> = &'a dyn Fn(&mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<String>;

fn fill_securely(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(crate::error::Error::runtime)
}

/// The present, as a script sees it.
pub fn now(context: &Context<'_>) -> Result<DateTime> {
    let tape = context.own_service::<Tape>();
    tape.as_deref().and_then(Tape::chance).map_or_else(DateTime::now, |mut chance| chance.now())
}

/// Gives `draw` the generator of a script's random values.
pub fn random<T>(context: &Context<'_>, draw: impl FnOnce(&mut Rng) -> T) -> T {
    let tape = context.own_service::<Tape>();
    let mut chance = tape.as_deref().and_then(Tape::chance);
    let mut fresh = Rng::new();
    draw(chance.as_mut().map_or(&mut fresh, |chance| chance.generator()))
}

/// A value that is fit for a secret, unless it is replayed.
pub fn token(context: &Context<'_>, make: MakeToken<'_>) -> Result<String> {
    let tape = context.own_service::<Tape>();
    let chance = tape.as_deref().and_then(Tape::chance);
    chance.map_or_else(|| make(&mut fill_securely), |mut chance| chance.token(make))
}
