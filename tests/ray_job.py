"""Run by test_ray.py in a process of its own, because start_local must come before ray's import."""

import json
import os
import sys

import psutil

import shiftright.ray


def main():
    lines = json.load(sys.stdin)
    shiftright.ray.start_local(cpus=3, object_store_memory=100 << 20)
    import ray

    blocks = ray.data.from_items([{"text": line} for line in lines], override_num_blocks=24)
    dataset = shiftright.ray.translate(
        blocks, sys.argv[1], "en", "de", workers=2, batch_size=5, precision="int8"
    )
    report = {"rows": [], "killed": 0}
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        if not report["rows"]:
            ours = psutil.Process().children(recursive=True)
            pids = {process.pid for process in ours}
            sockets = [
                s for s in psutil.net_connections() if s.pid in pids and s.status == "LISTEN"
            ]
            report["addresses"] = sorted({socket.laddr.ip for socket in sockets})
            commands = {process: " ".join(process.cmdline()) for process in ours}
            servers = [p for p, c in commands.items() if "dashboard/dashboard.py" in c]
            report["api_server_proxies"] = [p.environ().get("http_proxy") for p in servers]
            next(p for p, command in commands.items() if command.startswith("ray::MapW")).kill()
            report["killed"] += 1
        report["rows"] += batch.to_pylist()
    proxy = ray.remote(num_cpus=0)(lambda: os.environ.get("http_proxy", ""))
    report["proxies"] = [os.environ.get("http_proxy", ""), ray.get(proxy.remote())]
    ray.shutdown()
    print(f"\nREPORT {json.dumps(report)}")


if __name__ == "__main__":
    main()
