use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_INT};
use cobre_mpi::{Communicator, Mpi, ReduceOp, handshake, testing};

use crate::{ROOT, assert_says, c_program, myself, output_of, role, side_by_side};

#[allow(dead_code)]
#[path = "../../examples/coupled.rs"]
mod coupled;

/// Each group's members, as bits of their world ranks.
fn members(world: &Communicator, names: &[&str]) -> cobre_mpi::Result<Vec<i32>> {
    let groups = handshake(world, names)?;
    let all = world.group()?;
    let bits = |group: &Communicator| {
        let ranks = group.group()?.translate_ranks(&Vec::from_iter(0..group.size()), &all)?;
        assert!(ranks.is_sorted());
        Ok(ranks.into_iter().map(|rank| 1 << rank.unwrap()).sum())
    };
    groups.iter().map(bits).collect()
}

#[test]
fn yacs_case_and_odd_names_give_the_right_groups() {
    testing::run(&[6], |mpi| {
        let world = mpi.world();
        let me = world.rank() as usize;
        let (names, expected): (&[&str], &[i32]) = match me {
            0 | 1 => (&["main", "group a"], &[0b11111, 0b11]),
            2 | 3 => (&["group b", "main"], &[0b1100, 0b11111]),
            4 => (&["main"], &[0b11111]),
            _ => (&[], &[]),
        };
        assert_eq!(members(&world, names)?, expected);
        assert!(members(&world, &[])?.is_empty());
        let longest = "x".repeat(1 << 16);
        assert_eq!(
            members(&world, &[["", " "][me % 2], ["océan", "oce\u{301}an", "海"][me / 2], &longest])?,
            [0b10101 << (me % 2), 3 << (me / 2 * 2), 63]
        );

        let too_long = longest.clone() + "x";
        for (bad, text) in [("a", "\"a\" is given twice"), ("b\0", "holds a NUL"), (&too_long, "has 65537 bytes")] {
            if me == 1 {
                assert_says(handshake(&world, &["a", bad]), text);
            } else {
                assert_eq!(members(&world, &["a"])?, [0b111101]);
            }
        }
        Ok(())
    });
}

/// Rank 1 speaks the protocol by hand. Even checked mode adds nothing.
#[test]
fn a_peer_that_is_not_ours_meets_exactly_the_protocols_calls() {
    testing::Job::on(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            assert_eq!(members(&world, &["io"])?, [3]);
            for text in ["speaks version 0", "a name of -1 bytes", "a name of 2147483647 bytes"] {
                assert_says(handshake(&world, &[]), text);
            }
            return Ok(());
        }
        let least = |mut value: c_int| {
            unsafe { api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut value).cast(), 1, MPI_INT, api::MPI_MIN, WORLD) }
                .unwrap();
            value
        };
        let length = |mut len: c_int, root| unsafe {
            api::MPI_Bcast((&raw mut len).cast(), 1, MPI_INT, root, WORLD).unwrap();
            len
        };
        let name = |mut name: [u8; 2], root| unsafe {
            api::MPI_Bcast(name.as_mut_ptr().cast(), 2, api::MPI_CHAR, root, WORLD).unwrap();
            name
        };
        let size_of_split = || unsafe {
            let mut part = WORLD;
            api::MPI_Comm_split(WORLD, 0, 1, &mut part).unwrap();
            Communicator::adopt_raw(part).unwrap().size()
        };
        assert_eq!((least(1), least(1), length(9, 0), name([0; 2], 0), size_of_split()), (1, 0, 2, *b"io", 2));
        // This name is not UTF-8.
        assert_eq!((least(1), length(2, 1), name([0xFF; 2], 1), size_of_split(), least(2)), (1, 2, [0xFF; 2], 1, 2));
        assert_eq!(least(0), 0);
        for len in [-1, c_int::MAX] {
            assert_eq!((least(1), least(1), length(len, 1)), (1, 1, len));
        }
        Ok(())
    });
}

unsafe extern "C" {
    fn cobre_mpi_handshake(
        comm: api::MPI_Comm,
        n: usize,
        names: *const *const c_char,
        made: *mut api::MPI_Comm,
    ) -> c_int;
    fn cobre_mpi_handshake_f(
        comm: api::MPI_Fint,
        n: usize,
        names: *const *const c_char,
        made: *mut api::MPI_Fint,
    ) -> c_int;
}

#[test]
fn the_exported_functions_refuse_an_intercommunicator_and_take_fortrans_handles() {
    testing::run(&[2], |mpi| unsafe {
        let names = [c"all".as_ptr()];
        let mut inter = WORLD;
        let mut made = mpi.world().as_raw();
        api::MPI_Intercomm_create(api::MPI_COMM_SELF, 0, WORLD, 1 - mpi.world().rank(), 0, &mut inter)?;
        assert_eq!(
            (cobre_mpi_handshake(inter, 1, names.as_ptr(), &mut made), made),
            (api::MPI_ERR_COMM, api::MPI_COMM_NULL)
        );
        let mut handle = mpi.world().as_fortran()?;
        assert_eq!(cobre_mpi_handshake_f(handle, 1, names.as_ptr(), &mut handle), api::MPI_SUCCESS);
        assert_eq!(Communicator::adopt_fortran(handle)?.size(), 2);
        Ok(())
    });
}

/// Plays ranks 0 and 3 of four, beside a foreign program that reduces over each of its groups.
fn beside(label: &str, foreign: impl Fn(&[&str]) -> Vec<String>) {
    if role().is_some() {
        let mpi = Mpi::init().unwrap();
        let world = mpi.world();
        let (names, expected) = if world.rank() == 0 { (["all", "left"], [15, 3]) } else { (["all", ""], [15, 12]) };
        let bits = |group: Communicator| group.allreduce_scalar(1 << world.rank(), ReduceOp::BitwiseOr).unwrap();
        return assert_eq!(Vec::from_iter(handshake(&world, &names).unwrap().into_iter().map(bits)), expected);
    }
    let output = output_of(&[
        (1, myself("")),
        (1, foreign(&["own", "all", "left"])),
        (1, foreign(&["own", "all", ""])),
        (1, myself("")),
    ]);
    for line in ["1: own has 0x6", "1: all has 0xf", "1: left has 0x3", "2: all has 0xf", "2:  has 0xc"] {
        assert!(output.contains(&format!("{label} rank {line}")), "{output}");
    }
}

static C_PROGRAM: LazyLock<String> = LazyLock::new(|| c_program("handshake_c/main.c", "cobre_mpi_handshake"));

#[test]
fn a_c_program_joins_through_the_exported_function() {
    let c = |names: &[&str]| Vec::from_iter([&**C_PROGRAM].iter().chain(names).map(|word| word.to_string()));
    beside("C", c);
    if role().is_none() {
        let (job, command) = side_by_side(&[(1, c(&["a"])), (1, c(&["a", "a"]))]);
        job.expect_failure("\"a\" is given twice").run_program(command);
    }
}

#[test]
#[ignore = "needs Open MPI and YAC, which scripts/matrix installs"]
fn the_real_yac_agrees_on_the_groups() {
    // Left alone, YAC would load the system's MPI.
    let folder = cobre_mpi::library::loaded().file().unwrap().parent().unwrap().display();
    let python = [
        "env".into(),
        format!("LD_LIBRARY_PATH={folder}"),
        format!("{ROOT}/.mpi/yac/bin/python"),
        format!("{ROOT}/tests/systems/yac_peer.py"),
    ];
    beside("YAC", |names| python.iter().cloned().chain(names.iter().map(|name| name.to_string())).collect());
}

#[test]
fn the_coupled_example_conserves_heat() {
    if let Some(role) = role() {
        return coupled::play(&role).unwrap();
    }
    let output = output_of(&[(2, myself("ocean")), (1, myself("atmosphere")), (1, myself("server"))]);
    // 4 × ocean + air stays 70, and the difference of 20 halves each day.
    assert!(output.contains("day 4: ocean 13.750 °C, atmosphere 15.000 °C"), "{output}");
}
