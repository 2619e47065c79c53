"""Invented questions to a shop, by intent, and a way to send them as turns."""

from tests.support.otlp import request, span

QUESTIONS = {
    "warranty": [
        "Is my blender still under warranty?",
        "How long is the warranty on this blender?",
        "Does the warranty cover a broken motor?",
        "I want to make a warranty claim",
        "What does the warranty cover?",
    ],
    "password": [
        "I forgot my password",
        "How do I reset my password?",
        "My password does not work any more",
        "Please send me a password reset link",
    ],
    "delivery": [
        "Where is my order 10441?",
        "Where is my order 20817?",
        "My order has not arrived yet",
        "When will my order be delivered?",
        "Has my order been shipped?",
        "Can you track my order?",
    ],
}


def send_questions(server, project):
    """Each turn has a model call. Two warranty answers are cut off. Returns root ids by intent."""
    ids, spans = {}, []
    for intent, questions in QUESTIONS.items():
        for number, question in enumerate(questions):
            root = span("agent", "AGENT", {"input.value": question, "output.value": "Let me see."})
            call = {
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.content": question,
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.content": "Let me see.",
                "llm.finish_reason": "length" if intent == "warranty" and number < 2 else "stop",
            }
            spans += [root, span("chat", "LLM", call, parent=root)]
            ids.setdefault(intent, []).append(root.span_id.hex())
    server.send(request(project, *spans))
    return ids
