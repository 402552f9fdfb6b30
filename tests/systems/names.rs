use std::cmp::Ordering::{Equal, Greater, Less};

use cobre_mpi::rte::{NameMask, ProcessName};

use crate::assert_says;

const fn name(jobid: u32, vpid: u32) -> ProcessName {
    ProcessName { jobid, vpid }
}

#[test]
fn names_print_and_parse_as_open_mpi_writes_them() {
    let known = [
        (name(1142620161, 1), "[[17435,1],1]"),
        (name(0xFFFF_FFFE, 0xFFFF_FFFE), "[[WILDCARD],WILDCARD]"),
        (name(0xFFFF_FFFF, 0xFFFF_FFFF), "[[INVALID],INVALID]"),
        (name(5, 0xFFFF_FFFE), "[[0,5],WILDCARD]"),
    ];
    for (name, text) in known {
        assert_eq!((name.to_string(), text.parse()), (text.into(), Ok(name)));
    }
    assert_eq!([ProcessName::WILDCARD, ProcessName::INVALID], [known[1].0, known[2].0]);
    assert_eq!(" [ [0, 5] , wildcard ]\n".parse(), Ok(known[3].0));
    for text in ["", "[[1,2],]", "[[65536,0],0]", "[[1],0]", "[[1,2,3],0]", "[[1,2],-1]", "[1,2]", "[[1,2],3]x"] {
        assert_says(text.parse::<ProcessName>(), "is not like");
    }
    assert_eq!(name(3, 4).hash_value(), 3 * (1 << 32) + 4);
}

#[test]
fn a_comparison_looks_at_what_the_mask_names() {
    let masks = [NameMask::JOBID, NameMask::VPID, NameMask::ALL, NameMask::ALL | NameMask::WILD];
    assert_eq!(masks.map(|mask| name(1, 9).compare(name(2, 3), mask)), [Less, Greater, Less, Less]);
    assert_eq!(masks.map(|mask| name(1, 9).compare(name(1, 0xFFFF_FFFE), mask)), [Equal, Less, Less, Equal]);
    assert_eq!(masks.map(|mask| name(0xFFFF_FFFE, 1).compare(name(1, 2), mask)), [Greater, Less, Greater, Less]);
}
