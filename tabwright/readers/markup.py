"""Parse the XML inside a document, which may name no other file or entity."""

from lxml import etree


def parsed_xml(data: bytes) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(data, parser)


def local_name(element: etree._Element) -> str:
    """Return an element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: etree._Element, name: str = "val") -> str:
    """Return the value of an attribute in whichever namespace, or an empty string if there is none."""
    return next((str(value) for key, value in element.items() if str(key).rpartition("}")[2] == name), "")
