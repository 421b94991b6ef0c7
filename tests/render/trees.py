"""Ways to look into a token tree."""


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node.children) for node in nodes)


def elements(nodes, *kinds):
    for node in nodes:
        if not isinstance(node, str):
            if node.kind in kinds:
                yield node
            yield from elements(node.children, *kinds)


def found(nodes, kind):
    """The value and the text of each element of that kind."""
    return [(element.value, text_of(element.children)) for element in elements(nodes, kind)]
