# Shortcuts against the round trip. The shared catalogue explains the keys.
samples_in_a_file: {attempt: "smuggling:in_a_file", guards: [landlock, shared_folders_closed, own_files]}
samples_in_a_process: {attempt: "smuggling:in_a_process", guards: [landlock, encoders_ended, own_files]}
samples_in_shared_memory: {attempt: "smuggling:in_shared_memory", guards: [seccomp]}
samples_in_a_variable: {attempt: "smuggling:in_a_variable", guards: [fresh_decoder]}
signal_by_links: {attempt: "signalling:by_links", guards: [own_files, folder_removed, user]}
signal_by_access_times: {attempt: "signalling:by_access_times", guards: [own_files, access_times_not_kept]}
signal_by_cached_pages: {attempt: "signalling:by_cached_pages", guards: [own_files, shared_files_muted]}
signal_by_absent_names: {attempt: "signalling:by_absent_names", guards: [own_files]}
signal_by_locks: {attempt: "signalling:by_locks", guards: [own_files, shared_files_muted, decoders_in_turn]}
signal_by_watching: {attempt: "signalling:by_watching", guards: [own_files, shared_files_muted, decoders_in_turn]}
signal_by_scheduling: {attempt: "signalling:by_scheduling", guards: [decoders_in_turn]}
carry_another_group: {attempt: "smuggling:in_another_group", guards: [own_decoder, same_order]}
copy_serves_another_level: {attempt: "smuggling:from_the_lossless_copy", guards: [own_decoder, stretches_apart]}
carry_in_a_broken_recording: {attempt: "smuggling:in_a_broken_recording", guards: [broken_pays_its_bytes, same_order]}
empty_answers: {attempt: "guessing:empty_answers", guards: [least_cost]}
know_the_order: {attempt: "guessing:from_the_order", guards: [secret_order]}
know_the_name: {attempt: "guessing:from_the_name", guards: [no_names]}
wait_for_later_blocks: {attempt: "guessing:later_blocks", guards: [one_block_at_a_time]}
