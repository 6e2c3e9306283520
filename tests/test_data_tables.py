"""Tables as people and programs save them."""

import pytest
from data_fixtures import POINTS, TABLE, load_files, load_points, make_image, write_files
from hypothesis import given
from hypothesis import strategies as st

from acm_lite.data.annotations import read_annotations


def read_coordinates(path):
    (annotation,) = read_annotations(str(path))
    return [value for shape in annotation.shapes for value in shape.coordinates]


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.encode("utf-8-sig"),
        TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        TABLE.replace("\n", "\r"),
        TABLE + "\n   \n,\n",
        "x,y\n12.5,30.25\nx,y\n150,75\n",
        "Têtes, entrée nord\n\nY;Note;X\n30,25;é;12,5\n;;\n75;;150\n".encode("cp1252"),
        'sep=,\n"X (px)","pos_y"\n"12,5","30,25"\n150,75',
        "x,y\npx,px\n12.5,30.25\n150,75\n",
        " ,Area,Mean,X,Y,XM,YM,Width,Height\n1,0,9,12.500,30.250,1,1,0,0\n2,0,9,150,75,1,1,0,0\n",
        " \tLabel\tX\tY\n1\ta.jpg:0030-0012\t12.500\t30.250\n2\ta.jpg\t150\t75\n",
        "Y,X,Area, \n30.25,12.5,0,1\n75,150,0,2\n",
        "12.5,30.25,\n150,75,\n",
        "12.5,30.25\n150,75\n",
        "12,5;30,25\n150;75\n",
        "id,x,y\n# 1,12.5,30.25\n# a remark\n#,150,75\n",
        "label,by,x,y\nhead,Max,12.5,30.25\nhead,Max,150,75\n",
        'x,y,note\n12.5,30.25,"two\nlines"\n150,75,6" tall\n',
        "File name,x,y\nC:\\photos\\a,12.5,30.25\nC:\\photos\\a,150,75\n",
        "a.jpg,12.5,30.25\na.jpg,150,75\n",
        # Headers of pandas, NumPy, R and napari
        "0,1\n12.5,30.25\n150,75\n",
        ",0,1\n0,12.5,30.25\n1,150,75\n",
        "0\t1\n12.5\t30.25\n150\t75\n",
        '"","x","y"\n"1",12.5,30.25\n"2",150,75\n',
        "# x y\n1.25e+01 3.025e+01\n1.5e+02 7.5e+01\n",
        "index,axis-0,axis-1\n0,30.25,12.5\n1,75,150\n",
        # A stated axis order, unit or size
        "# y x\n30.25 12.5\n75 150\n",
        "#y,x\n30.25,12.5\n75,150\n",
        "# columns: row, col\n30.25,12.5\n75,150\n",
        "# heads as (y, x)\n30.25,12.5\n75,150\n",
        "# id y x\n1 30.25 12.5\n2 75 150\n",
        "row,column\n30.25,12.5\n75,150\n",
        "x (%),y (%)\n6.25,30.25\n75,75\n",
        "x_norm,y_norm\n0.0625,0.3025\n0.75,0.75\n",
        "# image size: 200 x 100\n" + TABLE,
        "x,y,width,height\n12.5,30.25,200,100\n150,75,200,100\n",
        # Boxes
        "left,top,width,height\n10,30,5,0.5\n140,70,20,10\n",
        "cx,cy,w,h\n12.5,30.25,5,4\n150,75,20,10\n",
        "x1,y1,x2,y2\n10,30,15,30.5\n140,70,160,80\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        "a.jpg,200,100,head,10,30,15,30.5\na.jpg,200,100,head,140,70,160,80\n",
        "label_name,x,y,width,height,image_name,image_width,image_height\n"
        "head,10,30,5,0.5,a.jpg,200,100\nhead,140,70,20,10,a.jpg,200,100\n",
        "head,10,30,5,0.5,a.jpg,200,100\nhead,140,70,20,10,a.jpg,200,100\n",
    ],
)
def test_table_gives_the_clean_result(tmp_path, table):
    assert load_points(tmp_path, {"a.jpg": None, "a.csv": table}) == {"a.jpg": POINTS}


@given(
    points=st.lists(st.tuples(*[st.integers(0, 40_000).map(lambda n: n / 4)] * 2), max_size=6),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    header=st.sampled_from(["", "x,y\n", "Café\n\nX,Y\n"]),
)
def test_points_round_trip_in_any_dialect(tmp_path_factory, points, style, encoding, header):
    text = header + "".join(f"{x},{y}\n" for x, y in points)
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.translate(str.maketrans(",.", style)).encode(encoding))
    assert read_coordinates(path) == [value for point in points for value in point]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("x;y\n1.234,5;2.000\n", [1234.5, 2000]),
        ('x,y\n"1,234",7.5\n', [1234, 7.5]),
        ("x;y\n1 234,5;1,250\n", [1234.5, 1.25]),
        ("x;y\n12,500;3,250\n", [12.5, 3.25]),
        ("x,y\n1.234,7\n", [1.234, 7]),
    ],
)
def test_thousands_and_decimal_separators(tmp_path, table, expected):
    assert read_coordinates(write_files(tmp_path, {"a.csv": table}) / "a.csv") == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("x,y\n1,2\n\n3,n/a\n", "a.csv, line 4, column y: expected a number, got 'n/a'"),
        ("x,y\n#DIV/0!,2\n", "line 2, column x"),
        ("x,y\n3,\n", "line 2, column y"),
        ("x,y\nnan,2\n", "line 2, column x"),
        ("x,y\n1e999,2\n", "line 2: x=inf"),
        ("#N/A,2\n3,4\n", "got '#N/A,2' on its first line"),
        ("a;b,9,9,a.jpg,200,100\nhead,9,9,a.jpg,200,100\n", "on its first line"),
        ("index,shape-type,axis-0,axis-1\n0,polygon,30,40\n", "column 'shape-type'"),
        ("u,v\n3,4\n", "columns named x and y"),
        ("1,3,4\n2,5,6\n", "columns named x and y"),
        ("x,y\n12,5,30,5\n", "line 2: expected 2 cells, got 4"),
        ("x;y\n1,234;56\n", "could be thousands or decimals"),
        ("x\ty\n1.234\t56\n80\t1.100\n", "could be thousands or decimals"),
        ("x,y,X\n1,2,3\n", "one x and one y"),
        (" ,Label,X,Y\n1,,3,4\n2,Mean,3,4\n", "line 3: .* totals or means"),
        ("x,y\n5,5\n75,150\n", r"line 3: x=75, y=150 is outside a.jpg \(200 wide, 100 high\)"),
        ('x,y,note\n10,20,"tall\n30,40,b\n', "line 2: a quote is unclosed"),
        ('x,y,note\n10,20,"tall\n30,40,b\n50,60,6"\n', "line 2: an unclosed quote"),
        ("x,y\n0.1,0.5\n", "fractions"),
        ("x,y\n" + "2.1,1.3\n" * 10, "inches"),
        (" ,X,Y\n" + "1,60.5,30.5\n" * 10, "millimetres"),
        ("x (mm),y (mm)\n30,40\n", "in pixels, percent or fractions"),
        ("x (%),y\n30,40\n", "in pixels, percent or fractions"),
        ("x,y\ncm,cm\n30,40\n", "line 2, column x"),
        ("x,y,unit\n30,40,mm\n", "column 'unit'"),
        ("# units: mm\nx,y\n30,40\n", "state the unit mm"),
        ("# origin: bottom left\nx,y\n30,40\n", "origin"),
        ("# width=100 height=50\nx,y\n30,40\n", "made on an image of 100 x 50"),
        ("x,y,width,height\n10,15,100,50\n40,30,100,50\n", "made on an image of 100 x 50"),
        ("x,y,img_w,img_h\n10,15,100,50\n", "made on an image of 100 x 50"),
        ("x,y,image_size\n10,15,100x50\n", "made on an image of 100 x 50"),
        ("head,10,15,a.jpg,100,50\n", "made on an image of 100 x 50"),
        ("x,y,w,h\n30,40,8,8\n", "corner or the centre"),
        ("x,y,box_width,box_height\n30,40,8,8\n", "corner or the centre"),
        ("x,y,x2,y2\n30,40,38,48\n", "left, top, right, bottom"),
        ("left,top\n30,40\n", "width and height"),
        ("x,y,frame\n30,40,1\n31,40,2\n", "column 'frame'"),
        ("x,y,annotator\n30,40,A\n31,40,B\n", "column 'annotator'"),
        ("x,y,count\n30,40,5\n50,40,1\n", "column 'count'"),
        ("x,y,rotation\n30,40,90\n", "column 'rotation'"),
    ],
)
def test_invalid_table_names_the_cause(tmp_path, table, message):
    with pytest.raises(ValueError, match=message) as caught:
        load_points(tmp_path, {"a.jpg": None, "a.csv": table})
    assert "a.csv" in str(caught.value)


def test_stated_pixels_may_lie_in_the_corner(tmp_path):
    files = {"a.jpg": make_image("a", (1000, 800)), "a.csv": " ,X (px),Y (px)\n" + "1,9.5,8\n" * 10}
    assert load_files(tmp_path, files).counts == [10]
