from spanmill.evaluators import trajectory

FIND, REFUND = ({"name": name, "arguments": {"order": 7}} for name in ("find", "refund"))
OUTPUTS = {
    "same": {"tool_calls": [FIND, {"function": {"name": "refund", "arguments": '{"order": 7}'}}]},
    "swapped": [REFUND, FIND],
    "other arguments": [{"role": "assistant", "tool_calls": [FIND, REFUND | {"arguments": {}}]}],
    "repeated": {"tool_calls": [FIND, FIND, REFUND]},
    "only text": "Done.",
}


def test_the_trajectory_evaluator_in_a_phoenix_experiment(phoenix, client, project):
    dataset = phoenix.datasets.create_dataset(
        name=project,
        inputs=[{"case": case} for case in OUTPUTS],
        outputs=[{"tool_calls": [FIND, REFUND]}] * len(OUTPUTS),
    )
    evaluators = {
        "strict": trajectory(),
        "any order": trajectory(ignore_order=True),
        "names": trajectory(ignore_arguments=True),
    }
    ran = phoenix.experiments.run_experiment(
        dataset=dataset, task=lambda input: OUTPUTS[input["case"]], evaluators=evaluators, retries=0
    )
    cases = {example["id"]: example["input"]["case"] for example in dataset.examples}
    passed = {
        (cases[run["dataset_example_id"]], evaluation["name"])
        for run in client.experiments.runs(ran["experiment_id"])
        for evaluation in run["evaluations"]
        if evaluation["score"]
    }
    expected = {("swapped", "any order"), ("other arguments", "names")}
    assert passed == expected | {("same", name) for name in evaluators}
    assert client.experiments.get(ran["experiment_id"])["scores"]["strict"]["evaluator_errors"] == 1
