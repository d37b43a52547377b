"""Parse the XML inside a document, which may name no other file or entity."""

from lxml import etree


def parsed_xml(data: bytes) -> etree._Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(data, parser)


def local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]
