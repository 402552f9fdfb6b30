//! The chapter of the standard that each procedure belongs to.

pub struct Chapter {
    pub title: &'static str,
    /// Names without their `MPI_`, between blanks. A `*` at the start or the end stands for any text.
    patterns: &'static str,
}

/// In the order of the standard.
pub const ALL: [Chapter; 16] = [
    Chapter {
        title: "Point-to-point communication",
        patterns: "Send* Bsend* Rsend* Ssend* Isend* Ibsend Irsend Issend Recv* Irecv Mrecv Imrecv Probe Iprobe Mprobe \
                   Improbe Get_count Wait* Test* Cancel Start* Request_* Status_get_* Buffer_* *_attach_buffer \
                   *_detach_buffer *_flush_buffer *_iflush_buffer",
    },
    Chapter { title: "Partitioned communication", patterns: "Psend_init Precv_init Pready* Parrived" },
    Chapter { title: "Datatypes", patterns: "Type_* Pack* Unpack* Aint_* Get_address Get_elements" },
    Chapter {
        title: "Collective communication",
        patterns: "Barrier* Bcast* Gather* Scatter* Allgather* Alltoall* Reduce* Allreduce* Scan* Exscan* Ibarrier \
                   Ibcast Igather* Iscatter* Iallgather* Ialltoall* Ireduce* Iallreduce Iscan Iexscan Op_* \
                   Type_get_value_index",
    },
    Chapter {
        title: "Groups, communicators and caching",
        patterns: "Group_* Comm_* Intercomm_* *_create_keyval *_free_keyval *_get_attr *_set_attr *_delete_attr \
                   *_get_name *_set_name",
    },
    Chapter {
        title: "Virtual topologies",
        patterns: "Cart* Graph* Dist_graph_* Dims_create Topo_test Neighbor_* Ineighbor_*",
    },
    Chapter {
        title: "Environmental management",
        patterns: "Get_version Get_library_version Get_processor_name Get_hw_resource_info Alloc_mem Free_mem \
                   *_errhandler Errhandler_free Error_* Add_error_* Remove_error_* Wtime Wtick",
    },
    Chapter { title: "The info object", patterns: "Info_*" },
    Chapter {
        title: "Process initialisation, creation and management",
        patterns: "Init Init_thread Initialized Finalize Finalized Abort Query_thread Is_thread_main Session_* \
                   Comm_spawn Comm_spawn_multiple Comm_get_parent Comm_accept Comm_connect Comm_disconnect Comm_join \
                   Open_port Close_port Publish_name Unpublish_name Lookup_name",
    },
    Chapter {
        title: "One-sided communication",
        patterns: "Win_* Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate \
                   Rget_accumulate",
    },
    Chapter { title: "External interfaces", patterns: "Grequest_* Status_set_*" },
    Chapter { title: "Input and output", patterns: "File_* Register_datarep" },
    Chapter { title: "Tool support", patterns: "T_* Pcontrol" },
    Chapter {
        title: "Deprecated interfaces",
        patterns: "Attr_* Keyval_* Info_get Info_get_valuelen Get_elements_x Status_set_elements_x Type_size_x \
                   Type_get_extent_x Type_get_true_extent_x",
    },
    Chapter {
        title: "Language bindings",
        patterns: "*_c2f *_f2c Status_c2f08 Status_f08* Status_f2f08 Type_create_f90_complex Type_create_f90_integer \
                   Type_create_f90_real Type_match_size",
    },
    Chapter { title: "The application binary interface", patterns: "Abi_* *_toint *_fromint" },
];

/// A whole name decides first, then a pattern for the end of a name, and then a pattern for its start.
pub fn of(procedure: &str) -> &'static Chapter {
    let name = procedure.trim_start_matches("MPI_");
    let rules: [&dyn Fn(&str) -> bool; 3] = [
        &|pattern| pattern == name,
        &|pattern| pattern.strip_prefix('*').is_some_and(|end| name.ends_with(end)),
        &|pattern| pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start)),
    ];
    for matches in rules {
        for chapter in &ALL {
            if chapter.patterns.split(' ').any(matches) {
                return chapter;
            }
        }
    }
    panic!("no chapter has a pattern for {procedure}")
}
