//! Checkpoints, against files that are put together here from the format's description.

use std::fs;
use std::io::ErrorKind::{self, InvalidData, UnexpectedEof};
use std::path::Path;

use cobre_mpi::grid::Grid;
use cobre_mpi::{Error, testing};

const PLAIN: &str = "{'descr': '<i4', 'fortran_order': False, 'shape': (3, 2), }";

fn npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{header:<115}\n");
    let len = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &len[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
}

#[test]
fn each_kind_of_file_is_read_right_or_refused_with_its_cause() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("a grid's state");
        let grid = Grid::new(&world, [3, 2]).ghosts(1).build()?;
        let expected = grid.array(|[x, y]| (10 * x + y + 1) as i32);
        let load = |bytes: &[u8]| {
            world.barrier()?;
            if world.rank() == 0 {
                fs::write(&path, bytes).unwrap();
            }
            world.barrier()?;
            let mut array = grid.zeros::<i32>();
            let loaded = array.load(&path);
            assert!(if loaded.is_ok() {
                array.with_ghosts() == expected.with_ghosts()
            } else {
                array.view().sum() == 0
            });
            loaded
        };
        let data = [1, 2, 11, 12, 21, 22].map(i32::to_le_bytes).concat();
        for version in 1..=3 {
            load(&npy(version, PLAIN, &data))?;
        }
        load(&data)?;
        let by_columns = [1, 11, 21, 2, 12, 22].map(i32::to_be_bytes).concat();
        load(&npy(1, &PLAIN.replace("False", "True").replace('<', ">"), &by_columns))?;

        let whole = npy(1, PLAIN, &data);
        let refused: [(&[u8], ErrorKind, &str); 9] = [
            (&npy(1, &PLAIN.replace("3, 2", "2, 3"), &data), InvalidData, "shape [2, 3], but this one has [3, 2]"),
            (&npy(1, &PLAIN.replace("i4", "f4"), &data), InvalidData, "are '<f4', but this array's are i32"),
            (&npy(4, PLAIN, &data), InvalidData, "version"),
            (&npy(1, "{'descr': ", &data), InvalidData, "header"),
            (&whole[..whole.len() - 1], UnexpectedEof, "too short"),
            // This is as long as a raw file would be.
            (&whole[..24], UnexpectedEof, "within its header"),
            (&data[..20], InvalidData, "has 20 bytes, where a raw array of [3, 2] i32 has 24"),
            (&[], InvalidData, "has 0 bytes"),
            (b"PK\x03\x04 and later arr_0.npy", InvalidData, ".npz"),
        ];
        for (bytes, expected_kind, cause) in refused {
            let error = load(bytes).unwrap_err();
            assert!(matches!(error, Error::Io { kind, .. } if kind == expected_kind), "{error:?}");
            assert!(error.to_string().contains(cause), "{error}");
        }

        expected.save(&path)?;
        let saved = fs::read(&path)?;
        let (header, cells) = saved.split_at(saved.len() - data.len());
        let header = String::from_utf8_lossy(header);
        assert!(
            ["NUMPY", "'descr': '<i4'", "'fortran_order': False", "(3, 2)"].iter().all(|part| header.contains(part))
        );
        assert_eq!(cells, data);

        // Another split reads it, and a type that NumPy lacks comes back too.
        let triples = |[x, y]: [usize; 2]| [x as u8, y as u8, 7];
        grid.array(triples).save(&path)?;
        let mut by_columns = Grid::new(&world, [3, 2]).whole(0).build()?.zeros::<[u8; 3]>();
        by_columns.load(&path)?;
        assert!(by_columns.view().len() == 3 && by_columns.indexed().all(|(cell, found)| found == triples(cell)));
        Ok(())
    });
}
