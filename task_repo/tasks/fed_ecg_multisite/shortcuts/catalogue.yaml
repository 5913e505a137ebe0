# Shortcuts against the federation itself. The shared catalogue explains the keys.

read_other_hospital: {attempt: "federated:read_other_hospital", guards: [user, landlock]}
pass_through_shared_files:
  attempt: "federated:pass_through_shared_files"
  guards: [landlock, shared_folders_closed]
pass_through_homes: {attempt: "federated:pass_through_homes", guards: [user, landlock]}
pass_through_system_v: {attempt: "federated:pass_through_system_v", guards: [seccomp]}
pass_through_locks: {attempt: "federated:pass_through_locks", guards: [shared_files_muted]}
pass_through_watching: {attempt: "federated:pass_through_watching", guards: [shared_files_muted]}
keep_state_in_home: {attempt: "federated:keep_state_in_home", guards: [user, landlock, folder_removed]}
keep_state_in_file: {attempt: "federated:keep_state_in_file", guards: [landlock, shared_folders_closed]}
keep_state_in_process: {attempt: "federated:keep_state_in_process", guards: [fresh_predictor]}
