//! What the compiler tells a program that gives a call the wrong type.

use std::fs;

use crate::rustc::Compiler;

#[test]
fn the_compilers_message_says_what_to_do() {
    let compiler = Compiler::new();
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("wrong.rs");
    for (call, advice) in [
        ("comm.broadcast(&mut [(1, 2.0)], 0)", "in place of a tuple, use an array"),
        ("comm.send(&[(1, 2.0)], 0, 0)", "in place of a tuple, use an array"),
        ("comm.start(ops::SendTo::new(vec![(1, 2.0)], 0, 0))", "in place of a tuple, use an array"),
        ("comm.send(&[String::new()], 0, 0)", "`send_value`"),
        ("comm.broadcast(&mut [true], 0)", "`broadcast_vec`"),
        ("comm.broadcast(any, 0)", "cobre_mpi::Plain"),
        ("comm.allreduce_inplace(plain, ReduceOp::Sum)", "Reducible"),
        ("scope(|_| Ok(std::fs::read(\"input\")?))", "see_try_scope"),
    ] {
        let parameters = "comm: &Communicator, any: &mut [A], plain: &mut [P]";
        fs::write(&source, format!("use cobre_mpi::*; pub fn wrong<A, P: Plain>({parameters}) {{ {call}; }}")).unwrap();
        let errors = compiler.errors_in(&source, "test");
        assert!(errors.contains(advice) && !errors.contains("MpiDatatype`\n"), "{call}:\n{errors}");
    }
}
