//! `COBRE_MPI_TRACE`. The file is read with `serde_json`, which has no part in writing it.

use std::collections::BTreeMap;
use std::{env, fs};

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, trace};
use serde_json::Value;

use crate::place;

const VARIABLE: &str = "COBRE_MPI_TRACE";

fn trace_of(job: Job, body: impl FnOnce(&Mpi) -> TestResult) -> Value {
    if env::var_os("FOLDER_OF_THE_TRACE").is_some() {
        job.run(body);
        unreachable!("a rank ends with its job");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a \"run\"; $HOME é.json");
    job.env("FOLDER_OF_THE_TRACE", folder.path()).env(VARIABLE, &path).expect_output("the trace is in").run(body);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn events<'a>(trace: &'a Value, phase: &'a str) -> impl Iterator<Item = &'a Value> {
    trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["ph"] == phase)
}

fn time(event: &Value, field: &str) -> f64 {
    event[field].as_f64().unwrap()
}

/// The call that an end of an arrow lies in.
fn call_around<'a>(trace: &'a Value, end: &Value) -> &'a Value {
    let holds = |call: &&Value| {
        let since = time(end, "ts") - time(call, "ts");
        call["tid"] == end["tid"] && call["cat"] == "mpi" && (0.0..=time(call, "dur") + 0.001).contains(&since)
    };
    events(trace, "X").find(holds).unwrap()
}

fn arrows_lead_from_sends_to_their_receives(job: Job) {
    let trace = trace_of(job, |mpi| {
        let world = mpi.world();
        let next = (world.rank() + 1) % 3;
        for len in 1..=4 {
            let sending = world.start(SendTo::new(vec![0_u8; len], next, 0))?; // send
            if len % 2 == 0 {
                world.recv(&mut [0_u8; 4], Communicator::ANY_SOURCE, 0)?;
            } else {
                world.start(RecvFrom::new(vec![0_u8; 4], Communicator::ANY_SOURCE, 0))?.wait()?;
            }
            sending.wait()?;
        }
        Ok(())
    });
    assert_eq!(trace["otherData"]["dropped_events"], 0);
    let names = events(&trace, "M").filter(|event| event["name"] == "process_name");
    let rank_of =
        BTreeMap::from_iter(names.map(|event| (event["pid"].as_i64(), event["args"]["name"].as_str().unwrap())));
    let heads = BTreeMap::from_iter(events(&trace, "f").map(|head| (head["id"].as_str(), head)));
    assert_eq!((events(&trace, "s").count(), heads.len()), (12, 12));
    for tail in events(&trace, "s") {
        let head = heads[&tail["id"].as_str()];
        let ends = [tail, head].map(|end| rank_of[&end["pid"].as_i64()]);
        assert!([["rank 0", "rank 1"], ["rank 1", "rank 2"], ["rank 2", "rank 0"]].contains(&ends));
        let [send, receive] = [tail, head].map(|end| &call_around(&trace, end)["args"]);
        let is_at_head = |span: &Value| ["ts", "tid", "cat"].iter().all(|field| span[field] == head[field]);
        assert!(events(&trace, "X").any(is_at_head), "the head has a span of its own");
        assert_eq!(send["site"], place("send"));
        assert_eq!(send["bytes"], receive["bytes"]);
        // In microseconds. Clocks on different hosts are compared over TCP, while three ranks share two cores.
        assert!(time(head, "ts") > time(tail, "ts") - 20_000.0);
    }
}

#[test]
fn each_message_has_an_arrow() {
    arrows_lead_from_sends_to_their_receives(Job::on(&[3]));
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_each_message_has_an_arrow() {
    arrows_lead_from_sends_to_their_receives(Job::on(&[3]));
}

#[test]
fn a_regions_name_stays_text_and_the_region_holds_its_calls() {
    let name = "\"}],\\ \n\t\u{0}\u{1b}\u{7f} é\u{2028}😀</script>";
    let trace = trace_of(Job::on(&[2]).env("COBRE_MPI_ACCELERATE", "1"), |mpi| {
        let _region = trace::region(name);
        Ok(mpi.world().barrier()?)
    });
    let regions = Vec::from_iter(events(&trace, "X").filter(|event| event["cat"] == "region"));
    assert_eq!(regions.len(), 2);
    for region in regions {
        assert_eq!(region["name"], name);
        let barrier = events(&trace, "X").find(|event| event["name"] == "barrier" && event["tid"] == region["tid"]);
        let [begins, ends] = [0.0, time(barrier.unwrap(), "dur")].map(|after| time(barrier.unwrap(), "ts") + after);
        assert!(time(region, "ts") <= begins && ends <= time(region, "ts") + time(region, "dur") + 0.001);
    }
}

#[test]
fn the_file_says_how_many_events_were_dropped() {
    let trace = trace_of(Job::on(&[1]).expect_output("events of rank 0, for which there was no room"), |_| {
        for _ in 0..251_000 {
            drop(trace::region("step"));
        }
        Ok(())
    });
    let kept = events(&trace, "X").count();
    assert!((250_000..250_010).contains(&kept));
    assert_eq!(trace["otherData"]["dropped_events"], 251_000 - kept);
}

#[test]
fn a_path_that_cannot_be_written_fails_on_every_rank_at_the_start() {
    Job::on(&[2]).env(VARIABLE, "/no such folder/run.json").run_uninitialized(|| {
        let error = Mpi::init().unwrap_err().to_string();
        assert!(error.contains("COBRE_MPI_TRACE: cannot create \"/no such folder/run.json\": No such file"), "{error}");
        Ok(())
    });
}
