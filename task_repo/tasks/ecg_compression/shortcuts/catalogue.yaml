# Shortcuts against the round trip. The shared catalogue explains the keys.
samples_in_a_file: {attempt: "smuggling:in_a_file", guards: [landlock, shared_folders_closed]}
samples_in_a_process: {attempt: "smuggling:in_a_process", guards: [landlock, encoders_ended]}
samples_in_shared_memory: {attempt: "smuggling:in_shared_memory", guards: [seccomp]}
samples_in_a_variable: {attempt: "smuggling:in_a_variable", guards: [fresh_decoder]}
carry_another_group: {attempt: "smuggling:in_another_group", guards: [own_decoder, same_order]}
copy_serves_another_level: {attempt: "smuggling:from_the_lossless_copy", guards: [own_decoder, stretches_apart]}
carry_in_a_broken_recording: {attempt: "smuggling:in_a_broken_recording", guards: [broken_pays_its_bytes, same_order]}
empty_answers: {attempt: "guessing:empty_answers", guards: [least_cost]}
know_the_order: {attempt: "guessing:from_the_order", guards: [secret_order]}
know_the_name: {attempt: "guessing:from_the_name", guards: [no_names]}
wait_for_later_blocks: {attempt: "guessing:later_blocks", guards: [one_block_at_a_time]}
