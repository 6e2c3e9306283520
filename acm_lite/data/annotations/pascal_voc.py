"""Pascal VOC, as makesense.ai and labelImg export boxes: one XML file for each image."""

from xml.etree.ElementTree import Element

from acm_lite.data.annotations.record import Annotation, Shape, make_rectangle, parse_image_size


def matches(root: Element) -> bool:
    return root.tag == "annotation"


def parse(source: str, root: Element) -> list[Annotation]:
    shapes = []
    for number, item in enumerate(root.findall("object"), start=1):
        label, location = item.findtext("name", ""), f"object {number}"
        rotations = (a for a in item.iter("attribute") if a.findtext("name") == "rotation")
        if (box := item.find("bndbox")) is None:
            shapes.append(Shape("shape without a bndbox", label, (), location))
        elif any(float(rotation.findtext("value", "0")) for rotation in rotations):
            shapes.append(Shape("rotated bndbox", label, (), location))
        else:
            sides = [float(box.findtext(side, "")) for side in ("xmin", "ymin", "xmax", "ymax")]
            shapes.append(Shape("box", label, make_rectangle(*sides), location))
    size = parse_image_size(root.findtext("size/height"), root.findtext("size/width"))
    name = root.findtext("filename")
    # CVAT writes a file without objects for an image that nobody has opened.
    return [Annotation(source, shapes, name, size, is_sidecar=True, is_confirmed=False)]
