"""The tokens that a node run used, and its model. docs/n8n-api.md has the shapes."""

import re
from typing import Any, NamedTuple

from ..json_tree import as_dict, dig

# By a node's type, less its prefix. The names on the right are those of genai-prices.
PROVIDERS = {
    "openai": "openai",
    "azureopenai": "azure",
    "anthropic": "anthropic",
    "googlegemini": "google",
    "googlevertex": "google",
    "awsbedrock": "aws",
    "cohere": "cohere",
    "deepseek": "deepseek",
    "groq": "groq",
    "minimax": "minimax",
    "mistralcloud": "mistral",
    "moonshot": "moonshotai",
    "openrouter": "openrouter",
    "perplexity": "perplexity",
    "xaigrok": "x-ai",
}
TYPE_PREFIX = re.compile(r"^(.*\.)?(lmChat|lm(?=[A-Z]))?")
MODEL_FIELDS = ("model", "modelId", "modelName", "model_name")
MOST_TOKENS = 10**12


class Usage(NamedTuple):
    provider: str
    model: str  # empty if n8n did not record it
    input_tokens: int
    output_tokens: int
    estimated: bool


def read_usage(record: dict[str, Any], node: dict[str, Any]) -> Usage | None:
    """None unless the run is a model's own. Chains, agents and items only repeat its counts."""
    answer = as_dict(dig(record, "data", "ai_languageModel", 0, 0, "json"))
    if counts := answer.get("tokenUsage") or answer.get("tokenUsageEstimate"):
        tokens = dig(counts, "promptTokens"), dig(counts, "completionTokens")
    elif counts := dig(record, "metadata", "tokenUsage"):
        tokens = dig(counts, "inputTokens"), dig(counts, "outputTokens")
    else:
        return None
    kind = TYPE_PREFIX.sub("", str(node.get("type", ""))).lower()[:100]
    given, answered = (
        int(n) if type(n) in (int, float) and 0 < n < MOST_TOKENS else 0 for n in tokens
    )
    if kind == "modelselector" or not (given or answered):
        return None
    estimated = "tokenUsageEstimate" in answer and not answer.get("tokenUsage")
    return Usage(PROVIDERS.get(kind, kind), _model(record, node), given, answered, estimated)


def _model(record: dict[str, Any], node: dict[str, Any]) -> str:
    """The run has the name that was sent. The node's parameter may be an expression."""
    sent = dig(record, "inputOverride", "ai_languageModel", 0, 0, "json", "options")
    for fields in (sent, node.get("parameters")):
        for name in MODEL_FIELDS:
            model = dig(fields, name, "value") or dig(fields, name)
            if isinstance(model, str) and model and "{{" not in model:
                return model.removeprefix("=").removeprefix("models/")[:200]
    return ""
