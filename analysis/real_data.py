"""What doubling every update gains on the diabetes table, under three protocols and three payments."""

import gametools as gt

diabetes = gt.load("diabetes").replace({"clients.batch_size": 16, "simulation.replicates": 32})
protocols = {
    "mean": diabetes,
    "median": diabetes.replace({"protocol.aggregator": "median"}),
    "FedAvg": diabetes.replace({"protocol.local_steps": 5, "protocol.step_size": 0.02}),
}

for name, scenario in protocols.items():
    for constant in 0, 2e-5, 1e-4:
        run = gt.evaluate(scenario.replace({"payment.constant": constant}), "under 35", 2, engine="simulation")
        low, high = run.gain_interval
        print(f"{name:6}  C = {constant:<6g}  gain {run.gain:7.1f}  in [{low:.1f}, {high:.1f}]")
