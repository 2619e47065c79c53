"""One spelling for each model provider."""

_PROVIDERS = {
    "gcp": "google",
    "gemini": "google",
    "vertex": "google",
    "vertex_ai": "google",
    "vertexai": "google",
    "google_genai": "google",
    "google_vertexai": "google",
    "google-gla": "google",
    "google-vertex": "google",
    "az": "azure",
    "azure-openai": "azure",
    "azure_openai": "azure",
    "bedrock": "aws",
    "aws_bedrock": "aws",
    "amazon-bedrock": "aws",
    "amazon_bedrock": "aws",
    "mistral": "mistralai",
    "mistral_ai": "mistralai",
    "open_ai": "openai",
    "x_ai": "xai",
    "togetherai": "together",
}
# Frameworks that put their own name where the provider's belongs.
_FRAMEWORKS = {"gcp.vertex.agent", "strands-agents", "langchain", "spring_ai"}


def provider_name(sent: str) -> str | None:
    """OpenInference's name for a provider: `openai` for `OpenAI` and `openai.chat`."""
    sent = sent.lower()
    company = sent.partition(".")[0]
    return None if sent in _FRAMEWORKS else _PROVIDERS.get(company, company)
