"""Rebuilds internal/infer/models.tsv from LiteLLM's table (MIT): prices.py model_prices_and_context_window.json."""

import json
import sys
from pathlib import Path

# LiteLLM's name for a provider, and Weft's.
PROVIDERS = {name: name for name in "anthropic openai gemini deepseek mistral xai groq cerebras moonshot minimax zai dashscope aihubmix".split()}
PROVIDERS |= {"together_ai": "together", "fireworks_ai": "fireworks"}
COSTS = ("input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost")

rows = {}
for name, model in json.loads(Path(sys.argv[1]).read_bytes()).items():
    theirs = model.get("litellm_provider")
    if theirs not in PROVIDERS or model.get("mode") not in ("chat", "responses", "embedding") or not model.get(COSTS[0]):
        continue
    window = model.get("max_input_tokens") or 0
    # A longer prompt costs more for each token, so the window ends where this price does.
    for key in model:
        if key.startswith(COSTS[0] + "_above_") and key.endswith("k_tokens"):
            window = min(window, 1000 * int(key.split("_")[-2][:-1]))
    prices = [model.get(cost) or (0 if cost == COSTS[1] else model[COSTS[0]]) for cost in COSTS]
    fields = [int(window), int(model.get("max_output_tokens") or 0), *(f"{price * 1e6:.6g}" for price in prices)]
    rows[PROVIDERS[theirs] + "/" + name.removeprefix(theirs + "/")] = "\t".join(map(str, fields))

head = "# From LiteLLM's model table (MIT, Berri AI), by .ci/prices.py. Window, longest reply, then dollars a million tokens: in, out, cache read, cache write.\n"
out = Path(__file__).parent.parent / "internal/infer/models.tsv"
out.write_text(head + "".join(f"{name}\t{row}\n" for name, row in sorted(rows.items())))
