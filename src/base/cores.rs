//! Which cores a process may run on.

/// A bit for each core, of which the C library allows for 1,024.
pub(crate) type Cores = [u64; 16];

/// All bits are set where the system does not tell.
pub(crate) fn allowed() -> Cores {
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    let mut cores: Cores = [u64::MAX; 16];
    #[cfg(target_os = "linux")]
    // SAFETY: the buffer has that size. A call that fails leaves it as it is.
    unsafe {
        libc::sched_getaffinity(0, size_of::<Cores>(), cores.as_mut_ptr().cast())
    };
    cores
}

pub(crate) fn count(cores: &Cores) -> usize {
    cores.iter().map(|word| word.count_ones() as usize).sum()
}
