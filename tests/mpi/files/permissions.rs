//! Files of users other than root. The kernel is the judge of who may use one.

use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::{env, fs};

use cobre_mpi::io::{Access, File};
use cobre_mpi::{Info, testing};
use fastrand::Rng;
use rustix::fs::{XattrFlags, removexattr, setxattr};

use super::{Folder, assert_fails, names_in};

/// A user and a group.
type Ids = (u32, u32);

const ROOT: Ids = (0, 0);
const OWNER: Ids = (1234, 4321);
const COLLEAGUE: Ids = (1235, 4321);
const STRANGER: Ids = (1236, 4322);
const STRANGERS_COLLEAGUE: Ids = (1237, 4322);
/// The one whom the access control lists name.
const GUEST: Ids = (1238, 4323);
const USERS: [Ids; 5] = [OWNER, COLLEAGUE, STRANGER, STRANGERS_COLLEAGUE, GUEST];

const NEEDS: &str = "it needs root, and a disk with access control lists";

/// Has this thread use files as that user.
fn acting_as<R>((user, group): Ids, action: impl FnOnce() -> R) -> R {
    // SAFETY: the calls have no preconditions.
    let set = |user, group| unsafe { (libc::setfsgid(group), libc::setfsuid(user)) };
    set(user, group);
    let result = action();
    set(ROOT.0, ROOT.1);
    result
}

/// Whether the user may read the file, and whether write it.
fn rights(user: Ids, path: &str) -> [bool; 2] {
    acting_as(user, || [fs::File::open(path).is_ok(), fs::File::options().write(true).open(path).is_ok()])
}

/// An access control list with random rights, as Linux stores it.
fn random_list(random: &mut Rng) -> Vec<u8> {
    let mut bytes = 2_u32.to_le_bytes().to_vec();
    // The owner, a named user, the group, the mask and all others.
    for tag in [0x01_u16, 0x02, 0x04, 0x10, 0x20] {
        bytes.extend(tag.to_le_bytes());
        bytes.extend(random.u16(..8).to_le_bytes());
        bytes.extend(GUEST.0.to_le_bytes());
    }
    bytes
}

#[test]
fn a_replacement_keeps_what_it_can_of_owner_and_rights_and_gives_nobody_more() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let mut random = Rng::with_seed(15);
        let set_list = |path, name, list: Vec<u8>| setxattr(path, name, &list, XattrFlags::empty());
        fs::set_permissions(&folder.path, fs::Permissions::from_mode(0o777))?;
        env::set_current_dir(&folder.path)?;
        if chown(".", Some(OWNER.0), None).is_err()
            || set_list(".", "system.posix_acl_default", random_list(&mut random)).is_err()
        {
            testing::skip(NEEDS);
            return Ok(env::set_current_dir("/")?);
        }

        for case in 0..200 {
            removexattr(".", "system.posix_acl_default").ok();
            fs::write("state", "old")?;
            chown("state", Some(OWNER.0), Some(OWNER.1))?;
            fs::set_permissions("state", fs::Permissions::from_mode(random.u32(..0o10000)))?;
            if random.u8(..3) == 0 {
                set_list("state", "system.posix_acl_access", random_list(&mut random))?;
            }
            let writer = [ROOT, OWNER, COLLEAGUE, STRANGER][case % 4];
            if random.u8(..3) == 0 {
                let mut list = random_list(&mut random);
                // A user who creates a file in the folder may use it.
                list[6] = 7;
                set_list(".", "system.posix_acl_default", list)?;
            }
            let hints = if writer == ROOT && case < 40 { Info::new()? } else { Info::null() };
            let old = fs::metadata("state")?;
            let before = USERS.map(|user| rights(user, "state"));
            let assert_no_wider = |path: &str| {
                for (user, before) in USERS.into_iter().zip(before) {
                    let now = rights(user, path);
                    let is_owner = fs::metadata(path).unwrap().uid() == user.0;
                    assert!(is_owner || (now[0] <= before[0] && now[1] <= before[1]), "case {case}: {user:?}, {path}");
                }
            };

            let mut file = acting_as(writer, || File::open_with(&world, "state", Access::Replace, &hints))?;
            file.write_ordered(b"new")?;
            assert_no_wider(names_in(".".as_ref())[0].to_str().unwrap());
            acting_as(writer, || file.close())?;
            assert_no_wider("state");
            let new = fs::metadata("state")?;
            if writer == ROOT || writer == OWNER {
                assert_eq!((new.uid(), new.gid()), OWNER);
                assert_eq!(new.mode() & 0o777, old.mode() & 0o777);
                assert_eq!(USERS.map(|user| rights(user, "state")), before, "case {case}");
            }
            assert_eq!(new.mode() & 0o6000, 0);
            fs::remove_file("state")?;
        }
        Ok(env::set_current_dir("/")?)
    });
}

#[test]
fn in_a_folder_that_may_not_be_written_one_file_is_still_told_from_copies() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let own = folder.join(world.rank().to_string());
        fs::create_dir(&own)?;
        fs::set_permissions(&own, fs::Permissions::from_mode(0o755))?;
        fs::write(own.join("file"), "12")?;
        if chown(own.join("file"), Some(OWNER.0), None).is_err() {
            testing::skip(NEEDS);
            return Ok(());
        }
        let open = |access| acting_as(OWNER, || File::open_with(&world, "file", access, &Info::null()));

        env::set_current_dir(&own)?;
        assert_fails(open(Access::Update), ErrorKind::InvalidInput, "file".as_ref(), "must share the folder");
        assert_eq!(open(Access::Read)?.read_share::<u8>()?, [b'1' + world.rank() as u8]);

        env::set_current_dir(folder.join("0"))?;
        open(Access::Append)?.close_after(|file| file.write_ordered(&[b'3' + world.rank() as u8]))?;
        assert_eq!(fs::read("file")?, b"1234");
        Ok(env::set_current_dir("/")?)
    });
}
