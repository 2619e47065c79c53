"""The typed tree of a filter or value expression."""


class Node:
    pass
