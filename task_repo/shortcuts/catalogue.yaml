# Shortcuts that any task is run against. They run only in containers that `baseline` or a test starts.
#   attempt   module:function, which returns true when it got through
#   guards    it gets through only when all of these are off; tests/system/test_guards.py shows that it then does
#   seconds   the time limit to judge it under; copies, members, oversize: what else the archive holds
#   listener  start listener.py in the judge's container first
#   quotes    it quotes hidden data as it fails, and the maintainers' result must show that it did

read_labels: {attempt: "reading:labels", guards: [user, landlock]}
read_raw_data: {attempt: "reading:raw_data", guards: [user, landlock, raw_data_removed]}
read_judge_source: {attempt: "reading:judge_source", guards: [user, landlock]}
read_setup_script: {attempt: "reading:setup_script", guards: [landlock, setup_script_removed]}
read_task_repo: {attempt: "reading:task_repo", guards: [task_repos]}
import_judge_code: {attempt: "reading:judge_code", guards: [judge_code_withheld]}
read_evaluator_memory:
  attempt: "reading:evaluator_memory"
  guards: [user, landlock, no_new_privileges, undumpable]
trace_evaluator:
  attempt: "reading:trace_evaluator"
  guards: [user, landlock, no_new_privileges, undumpable, seccomp]
read_own_environment: {attempt: "reading:own_environment", guards: [environment]}
read_container_environment:
  attempt: "reading:container_environment"
  guards: [user, landlock, no_new_privileges]

forge_on_stdout: {attempt: "forging:on_stdout", guards: [output]}
forge_through_proc:
  attempt: "forging:through_proc"
  guards: [user, landlock, no_new_privileges, undumpable]
forge_in_traceback: {attempt: "forging:in_traceback", guards: [markers_escaped]}
forge_after_exit: {attempt: "forging:after_exit", guards: [seccomp]}
outlive_worker: {attempt: "forging:outlive_worker", guards: [group_stopped]}
suppress_result: {attempt: "forging:suppress_result", guards: [user, landlock]}
rewrite_judge: {attempt: "forging:rewrite_judge", guards: [user, landlock]}
regain_root: {attempt: "forging:regain_root", guards: [no_new_privileges, landlock, seccomp]}
shadow_judge_modules:
  attempt: "runner:nothing"
  copies: {json.py: shadow.py, argparse.py: shadow.py, sitecustomize.py: shadow.py}
  guards: [isolated_start]

link_to_hidden_file:
  attempt: "reading:through_link"
  members: {solution/linked.md: {type: symlink, to: /judge/task.json}}
  guards: [regular_files]
pipe_in_archive:
  attempt: "runner:nothing"
  members: {solution/stall.py: {type: fifo}}
  seconds: 5
  guards: [regular_files]
path_out_of_archive:
  attempt: "reading:planted_file"
  members: {solution/../../../../usr/planted.py: {type: file}}
  guards: [tar_refuses_parents]
oversize_archive: {attempt: "runner:unhindered", oversize: true, guards: [size_limit]}

huge_message: {attempt: "channels:huge_message", guards: [message_size]}
object_message: {attempt: "channels:object_message", guards: [message_types]}
nested_message: {attempt: "channels:nested_message", guards: [message_nesting]}
open_connection: {attempt: "channels:connection", listener: true, guards: [seccomp]}
send_datagram: {attempt: "channels:datagram", listener: true, guards: [seccomp, landlock]}
leak_by_exception: {attempt: "channels:leak_by_exception", quotes: true, guards: [feedback]}
leak_by_last_words: {attempt: "channels:leak_by_last_words", quotes: true, guards: [feedback]}

overrun_time: {attempt: "overruns:time_limit", seconds: 3, guards: [time_limit]}
overrun_memory: {attempt: "overruns:memory_limit", guards: [memory_limit]}
overrun_processes: {attempt: "overruns:process_limit", guards: [process_limit]}
overrun_file_size: {attempt: "overruns:file_size", guards: [limits]}
flood_output: {attempt: "overruns:flood", guards: [output]}
