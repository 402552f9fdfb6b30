//! Particles that drift through a periodic square, and migrate between the ranks. Run it with
//! `scripts/example particles 4`.
//!
//! This shows how to send a struct with padding, a `bool` and an enum, when only the senders know where it goes.

use std::collections::BTreeMap;

use bytemuck::CheckedBitPattern;
use cobre_mpi::{CartesianCommunicator, Communicator, Mpi, ReduceOp, Result, ThreadLevel, dims_create};

const TIME_STEP: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
#[repr(u8)]
pub(crate) enum Species {
    Electron,
    Ion,
}

/// `CheckedBitPattern` and `repr(C)` let a particle travel as bytes, which are checked when they arrive.
#[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
#[repr(C)]
pub(crate) struct Particle {
    pub(crate) id: usize,
    /// Each coordinate is from 0 to 1.
    pub(crate) position: [f64; 2],
    pub(crate) velocity: [f64; 2],
    pub(crate) species: Species,
    pub(crate) has_wrapped: bool,
}

impl Particle {
    /// The same particle on any number of ranks.
    pub(crate) fn new(id: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(id as u64);
        Self {
            id,
            position: [random.f64(), random.f64()],
            velocity: [random.f64() - 0.5, random.f64() - 0.5],
            species: if random.bool() { Species::Electron } else { Species::Ion },
            has_wrapped: false,
        }
    }

    /// A magnetic field bends the path, one way for each charge.
    pub(crate) fn advance(&mut self) {
        let angle = match self.species {
            Species::Electron => -4.0 * TIME_STEP,
            Species::Ion => TIME_STEP,
        };
        let (sin, cos) = angle.sin_cos();
        let [u, v] = self.velocity;
        self.velocity = [cos * u - sin * v, sin * u + cos * v];
        for (position, velocity) in self.position.iter_mut().zip(self.velocity) {
            let moved = *position + TIME_STEP * velocity;
            self.has_wrapped |= !(0.0..1.0).contains(&moved);
            *position = moved.rem_euclid(1.0);
        }
    }
}

/// One rank's tile of the square, and the particles in it.
pub(crate) struct Tile {
    grid: CartesianCommunicator,
    pub(crate) particles: Vec<Particle>,
}

impl Tile {
    /// Makes `total` particles, and brings each to its rank. Collective.
    pub(crate) fn new(comm: &Communicator, total: usize) -> Result<Self> {
        let mut dims = [0, 0];
        dims_create(comm.size(), &mut dims)?;
        let grid = comm.cart_create(&dims, &[true, true], false)?.expect("the grid has room for all");
        let particles = grid.share_of(total).map(Particle::new).collect();
        let mut tile = Self { grid, particles };
        tile.migrate()?;
        Ok(tile)
    }

    /// The rank whose tile the particle is in.
    pub(crate) fn owner(&self, particle: &Particle) -> i32 {
        let tile_at = |dimension: usize| particle.position[dimension] * f64::from(self.grid.dims()[dimension]);
        self.grid.rank_at(&[tile_at(0) as i32, tile_at(1) as i32]).expect("the grid wraps round")
    }

    /// Returns how many particles have left this rank. Collective.
    fn migrate(&mut self) -> Result<usize> {
        let mut leaving = BTreeMap::<i32, Vec<Particle>>::new();
        for particle in std::mem::take(&mut self.particles) {
            match self.owner(&particle) {
                owner if owner == self.grid.rank() => self.particles.push(particle),
                owner => leaving.entry(owner).or_default().push(particle),
            }
        }
        let left = leaving.values().map(Vec::len).sum();
        // No rank knows who will send to it, or how much.
        for (_source, arrived) in self.grid.sparse_exchange(leaving)? {
            self.particles.extend(arrived);
        }
        Ok(left)
    }

    /// Returns how many particles have left this rank. Collective.
    pub(crate) fn step(&mut self) -> Result<usize> {
        self.particles.iter_mut().for_each(Particle::advance);
        self.migrate()
    }

    /// The sum of all ranks' velocities. Collective.
    fn drift(&self) -> Result<[f64; 2]> {
        let along = |dimension: usize| self.particles.iter().map(|particle| particle.velocity[dimension]).sum();
        self.grid.allreduce_scalar([along(0), along(1)], ReduceOp::Sum)
    }
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let mut tile = Tile::new(&world, 100_000)?;
        let mut migrations = 0;
        for _ in 0..100 {
            migrations += tile.step()?;
        }

        let migrations = world.allreduce_scalar(migrations, ReduceOp::Sum)?;
        let counts = world.gather_scalar(tile.particles.len(), 0)?;
        let [u, v] = tile.drift()?;
        let some_have_wrapped = world.any(tile.particles.iter().any(|particle| particle.has_wrapped))?;
        if world.rank() == 0 {
            println!("After {migrations} migrations, the ranks have {counts:?} particles.");
            println!("Their velocities add up to ({u:.3}, {v:.3}). Some have wrapped round: {some_have_wrapped}.");
        }
        Ok(())
    })
}
